import fc from 'fast-check';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { Problems } from '../../core/errors/problem.ts';
import { addressesIn } from '../../core/match/address-text.ts';
import { addressBits } from '../../core/match/addresses.ts';
import { parseMatch, parseStoredMatch } from '../../core/match/parse.ts';
import { holds } from '../../core/match/rule.ts';
import { Subject } from '../../core/match/subject.ts';
import {
  sample,
  someClasses,
  someDeliveredNodes,
  someEnvironment,
  someGroups,
  someParams,
} from '../support/arbitraries.ts';
import { createDatabase, psql, query, session } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { BURST, SYDNEY, share } from '../support/groups.ts';
import { addressLike, addressText, anyMatch, anySubject } from '../support/matches.ts';
import { describeWith } from '../support/programs.ts';
import { storedNode } from '../support/records.ts';

const bitsOf = (hex) =>
  hex && hex[0] + [...hex.slice(1)].map((digit) => Number.parseInt(digit, 16).toString(2).padStart(4, '0')).join('');

describeWith(['postgres'], 'a match in SQL', () => {
  test('holds for the same nodes as in the server', async () => {
    const matches = sample(anyMatch, 600);
    const nodes = sample(anySubject, 80);
    const rows = await query(
      await createDatabase(),
      `with subjects as materialized (
         select encapi_internal.subject(node) as subject, place from jsonb_array_elements($2) with ordinality as n (node, place))
       select array(select subject @@ rule from subjects order by place) as holds
       from jsonb_array_elements($1) with ordinality as m (match, place), encapi_internal.rule(match) as rule order by place`,
      [JSON.stringify(matches), JSON.stringify(nodes.map((its) => ({ ...its, role: its.role || null })))],
    );
    const expected = matches.map((match) => {
      const rule = parseMatch(match, [], new Problems());
      return nodes.map((its) => holds(rule, new Subject(storedNode(its))));
    });
    expect(expected.filter((row) => row.includes(true) && row.includes(false)).length).toBeGreaterThan(300);
    for (const [index, match] of matches.entries())
      expect(rows[index].holds, JSON.stringify(match)).toEqual(expected[index]);
  });

  test('gives each node the same groups as the server, although not every rule is tried', async () => {
    const url = await createDatabase();
    const groups = sample(anyMatch, 600).map((match, index) => ({
      name: `g${index}`,
      match,
      params: { [`g${index}`]: 1 },
    }));
    const rules = groups.map(({ match }) => parseMatch(match, [], new Problems()));
    const nodes = sample(anySubject, 80).map((its, index) => ({
      ...its,
      certname: its.certname.toLowerCase() + index,
    }));
    const insert = (table, rows) => {
      const columns = Object.keys(rows[0]);
      const select = `select ${columns} from jsonb_populate_recordset(null::${table}, $1)`;
      return query(url, `insert into ${table} (${columns}) ${select} on conflict do nothing`, [JSON.stringify(rows)]);
    };
    await insert('statuses', [{ name: 'production' }, { name: 'testing' }]);
    await insert('roles', [{ name: 'roles::web' }, { name: 'roles::db' }]);
    await insert(
      'nodes',
      nodes.map((its) => ({ ...its, role: its.role || null })),
    );
    await insert('encapi_internal.groups', groups);
    const expected = nodes.map((its) => {
      const subject = new Subject(storedNode(its));
      return [its.certname, groups.flatMap(({ name }, index) => (holds(rules[index], subject) ? name : [])).sort()];
    });
    const rows = await query(url, 'select certname, parameters from audit.classification');
    const found = rows.map(({ certname, parameters }) => [
      certname,
      Object.keys(parameters)
        .filter((key) => /^g\d+$/.test(key))
        .sort(),
    ]);
    expect(Object.fromEntries(found)).toEqual(Object.fromEntries(expected));
  });

  test('reads the same texts as addresses as the server does', async () => {
    const texts = sample(
      fc.tuple(addressLike, fc.constantFrom('', '', '/0', '/32', '/64', '/129', '/08', '/')),
      5000,
    ).map((parts) => parts.join(''));
    const rows = await query(
      await createDatabase(),
      'select text, encapi_internal.sortable(encapi_internal.address(text)) as hex from unnest($1::text[]) as text',
      [texts],
    );
    expect(rows.filter(({ text, hex }) => bitsOf(hex) !== (addressBits(text) ?? null))).toEqual([]);
    expect(rows.filter(({ hex }) => hex).length).toBeGreaterThan(1000);
  });

  test('finds the same addresses in a text as the server does', async () => {
    const texts = sample(fc.oneof({ weight: 4, arbitrary: addressText }, addressLike), 5000);
    const rows = await query(
      await createDatabase(),
      `select text, encapi_internal.subject(jsonb_build_object('params', jsonb_build_object('p', text))) -> 'addresses.p' as found
       from unnest($1::text[]) as text`,
      [texts],
    );
    expect(rows.filter(({ text, found }) => found.map(bitsOf).join() !== addressesIn(text).join())).toEqual([]);
    expect(rows.filter(({ found }) => found.length > 1).length).toBeGreaterThan(100);
  });

  test('is refused by Postgres exactly when the server could not read it', async () => {
    const encapi = await startEncapi();
    await share(encapi, [SYDNEY]);
    const client = await session(encapi.databaseUrl);
    const { any } = fc.letrec((tie) => ({
      any: fc.oneof(
        { maxDepth: 3 },
        fc.constantFrom('a', '10.0.0.0/8', 1, 1e21, true, null),
        fc.array(tie('any'), { maxLength: 2 }),
        fc.dictionary(fc.constantFrom('certname', 'params', 'not', 'in_subnet', 'match', 'facts'), tie('any'), {
          maxKeys: 2,
        }),
      ),
    }));
    const wrapped = fc.oneof(
      any,
      any.map((not) => ({ not })),
      any.map((a) => ({ params: { a } })),
      any.map((role) => ({ role })),
    );
    const longest = { certname: Array.from({ length: 1000 }, (_, index) => `host${index}*`) };
    await client.query('begin');
    for (const match of [longest, ...sample(wrapped, 1000)]) {
      const problems = new Problems();
      parseStoredMatch(match, [], problems);
      await client.query('savepoint s');
      const outcome = await client.query('update encapi_internal.groups set match = $1', [JSON.stringify(match)]).then(
        () => 'stored',
        ({ code }) => code,
      );
      await client.query('rollback to s');
      expect(outcome, JSON.stringify(match)).toBe(problems.errors.length > 0 ? '23514' : 'stored');
    }
  });
});

describeWith(['postgres'], 'with groups, the audit schema', () => {
  test('shows what was served at any moment, even where psql has left ties', async () => {
    const encapi = await startEncapi();
    const { sql, get, client, seed } = encapi;
    await share(encapi, [SYDNEY], { environments: ['production', 'staging', 'testing'].map((name) => ({ name })) });
    const columns = 'certname, classes, class_parameters, parameters';
    const served = async () =>
      Promise.all(
        (await encapi.certnames()).map(async (certname) => {
          const { classes, parameters } = load((await get(`/cblr/svc/op/puppet/hostname/${certname}`)).text);
          return { certname, classes: Object.keys(classes), class_parameters: classes, parameters };
        }),
      );
    const moments = [];
    const layersSeen = new Set();
    const check = async () => {
      // A 404 is given only once the replica has caught up.
      await encapi.lookUp('absent.net');
      const expected = await served();
      expect(await sql(`select ${columns} from audit.classification order by certname`)).toEqual(expected);
      moments.push([(await sql('select now()::text'))[0].now, expected]);
      for (const { certname } of expected) {
        const { groups = [], warnings = [] } = await client.explain(certname);
        const rows = await sql('select group_name from audit.group_members where certname = $1', [certname]);
        expect(rows.map(({ group_name }) => group_name).sort()).toEqual(groups.map(({ name }) => name).sort());
        layersSeen.add(groups.length).add(warnings.some(({ kind }) => kind === 'tie'));
      }
    };
    const rounds = fc.tuple(someDeliveredNodes, someGroups, someParams, someClasses, someEnvironment);
    for (const [nodes, groups, default_params, classes, environment] of sample(rounds, 30)) {
      for (const its of nodes) its.class_order &&= [...new Set(its.class_order)];
      await sql('delete from encapi_internal.groups');
      // An apply may not let the agent choose while an override runs, so the last round's override ends first.
      await sql(
        `update nodes set (environment, override_environment, previous_environment) = (previous_environment, null, null)
         where previous_environment is not null`,
      );
      await seed(nodes, { allow_mass_change: true }, 'one');
      await client.roles.put('roles::web', { default_params, classes });
      await sql(
        'insert into encapi_internal.groups (name, match, priority, params, classes) ' +
          'select name, match, priority, params, classes from jsonb_populate_recordset(null::encapi_internal.groups, $1)',
        [JSON.stringify(groups.map((group) => ({ priority: 10, params: {}, classes: {}, ...group })))],
      );
      await check();
      await sql(
        `update nodes set (environment, override_environment, previous_environment) = ($1, $1, environment)
         where certname = 'a' and previous_environment is null`,
        [environment],
      );
      await check();
    }
    expect([...layersSeen]).toEqual(expect.arrayContaining([0, 1, 2, 3, true]));
    for (const [moment, expected] of moments) {
      expect(await sql(`select ${columns} from audit.classification_at($1) order by certname`, [moment])).toEqual(
        expected,
      );
    }
  });

  test('shows an auditor what the groups do, as soon as there is one', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net', { params: { address: '198.18.30.1' } })]);
    await encapi.lookUp('wrk-1.example.net');
    await share(encapi, [SYDNEY, BURST]);
    await Promise.all(
      ['wrk-1.example.net', 'WRK-2.example.net', 'wrk-3.example.net'].map((name) => encapi.lookUp(name)),
    );
    await encapi.client.classify('wrk-probed.example.net');
    await encapi.seed([node('wrk-3.example.net')], {}, 'listed');
    await encapi.stop();
    const { output } = await psql(
      encapi.databaseUrl,
      `set role encapi_auditor;
       select name, priority, stack, parameters from audit.groups order by name;
       select group_name, certname, stack from audit.group_members order by 1;
       select from audit.facts, audit.fact_changes;
       select certname, group_name, role, environment from audit.admitted_hosts order by 1;
       select count(*) from audit.unknown_hosts;
       select parameters from audit.classification where certname = 'a.net';`,
    );
    expect(output.trim().split('\n')).toEqual([
      'burst|10|shared|{"pool": "burst"}',
      'sydney|10|shared|{"region": "syd1"}',
      'burst|wrk-3.example.net|listed',
      'sydney|a.net|default',
      'wrk-1.example.net|burst|roles::worker|production',
      'wrk-2.example.net|burst|roles::worker|production',
      '0',
      '{"region": "syd1", "address": "198.18.30.1"}',
    ]);
  });
});
