import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { load } from 'js-yaml';
import { sql as raw } from 'kysely';
import { expect, onTestFinished, test } from 'vitest';
import { Recorder } from '../../api/replica/recorder.ts';
import { connect } from '../../api/store/connection.ts';
import { KEPT_UNKNOWN_HOSTS } from '../../api/store/lookups.ts';
import { saveRecords } from '../../api/store/records.ts';
import { DECLARED_ENVIRONMENT, nodeFromRow } from '../../api/store/rows.ts';
import { classify, classNames } from '../../core/classify/classification.ts';
import { declaredEnvironment, statusOf } from '../../core/model/placement.ts';
import { compareText } from '../../core/values/json.ts';
import { EXAMPLE_INVENTORY, ROOT } from '../../scripts/project.ts';
import { SEED, sample, someDeliveredNodes, someEnvironment, someParams, someRole } from '../support/arbitraries.ts';
import { createDatabase, psql, query, uniqueName } from '../support/database.ts';
import { BURST_WORKER, node, startEncapi, WORKER } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { layersBelow } from '../support/records.ts';

const MANUAL = readFileSync(join(ROOT, 'docs/audit.md'), 'utf8');
const A = node('a.net', { params: { x: 1, y: 2 } });

function codeBlocks(language) {
  return [...MANUAL.matchAll(new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 'gs'))].map(([, code]) => code);
}

describeWith(['postgres'], 'the history', () => {
  test('records a transaction as one changeset, with its actor, stack, message and commit', async () => {
    const { request, sql } = await startEncapi();
    const headers = { 'encapi-message': encodeURIComponent('première'), 'encapi-commit': 'abc123' };
    await request('PUT', '/api/v1/stacks/k8s', { nodes: [A] }, { headers });
    expect(await sql('select actor, via, stack, message, git_commit, changes::int from audit.changesets')).toEqual([
      { actor: 'write-token', via: 'token', stack: 'k8s', message: 'première', git_commit: 'abc123', changes: 3 },
    ]);
  });

  test('records nothing for a write that changes nothing', async () => {
    const { request, sql, seed } = await startEncapi();
    await seed([A], {}, 'k8s');
    await seed([A], {}, 'k8s');
    await request('PUT', '/api/v1/nodes/a.net', { ...A, params: { y: 2, x: 1 } });
    await sql("update nodes set role = role, updated_at = now(); delete from nodes where certname = 'absent'");
    expect(await sql('select changes::int from audit.changesets')).toEqual([{ changes: 3 }]);
  });

  test('records what any database role does in psql, whatever the statement', async () => {
    const { seed, sql, databaseUrl } = await startEncapi();
    await seed([A]);
    const editor = uniqueName();
    await sql(`create role ${editor} login; grant all on nodes, roles, statuses to ${editor}`);
    const edits = `begin; update nodes set params = '{}'; rollback;
      begin; savepoint s; delete from nodes; rollback to s; update roles set name = 'roles::www'; commit;
      copy statuses (name) from stdin;\nstaging\n\\.\ntruncate roles cascade;`;
    expect((await psql(databaseUrl.replace('encapi@', `${editor}@`), edits)).code).toBe(0);
    await sql("set session_replication_role = replica; delete from statuses where name = 'staging'");
    const rows = await sql(
      "select actor || ' ' || action || ' ' || name as line from audit.changes where changeset > 1 order by changeset, kind, action, name",
    );
    expect(rows.map(({ line }) => line.replace(editor, 'editor'))).toEqual([
      'editor update a.net',
      'editor create roles::www',
      'editor delete roles::web',
      'editor create staging',
      'editor delete a.net',
      'editor delete roles::www',
      'encapi delete staging',
    ]);
  });

  test('is append-only', async () => {
    const { seed, sql } = await startEncapi();
    await seed([A]);
    for (const [table, column] of [
      ['changes', 'name'],
      ['changesets', 'actor'],
    ]) {
      for (const statement of [`delete from %`, `truncate %`, `update % set ${column} = 'x'`]) {
        await expect(sql(statement.replace('%', `encapi_internal.${table}`))).rejects.toThrow('append-only');
      }
    }
  });

  test("finds one node's changes by index among 100,000", async () => {
    const { seed, sql } = await startEncapi();
    await seed([A]);
    await sql(`insert into encapi_internal.changes (changeset, kind, name, action)
      select 1, 'node', 'n' || (n % 10000), 'update' from generate_series(1, 100000) as n; analyze`);
    for (const source of [
      "audit.changes where name = 'a.net'",
      "audit.classification_at(now()) where certname = 'a.net'",
    ]) {
      const plan = JSON.stringify(await sql(`explain select * from ${source}`));
      expect(plan).toContain('changes_name');
      expect(plan).not.toMatch(/Seq Scan on changes\b/);
    }
  });
});

const WITHOUT_FACTS = { facts_seen_at: null, undecided_groups: [], failure: null };

describeWith(['postgres'], 'audit.classification', () => {
  test('shows what was served at any moment', async () => {
    const { seed, sql, get, certnames, client } = await startEncapi();
    const served = async () =>
      Promise.all(
        (await certnames()).map(async (certname) => {
          const { classes, environment, parameters } = load(
            (await get(`/cblr/svc/op/puppet/hostname/${certname}`)).text,
          );
          const final = load((await get(`/api/v1/nodes/${certname}/enc`)).text);
          const { role, verbatim = false, send_class_params = true } = await client.nodes.get(certname);
          return {
            certname,
            role: role ? (final.parameters.enc_role?.[0] ?? role) : null,
            send_class_params,
            enc_variables: 'enc_role' in final.parameters,
            imposed_environment: final.environment ?? null,
            verbatim,
            exact: null,
            role_exact: null,
            ...WITHOUT_FACTS,
            environment,
            classes: Object.keys(classes),
            class_parameters: classes,
            parameters,
            stack: 'default',
          };
        }),
      );
    const moments = [];
    for (const [nodes, name, default_params] of sample(fc.tuple(someDeliveredNodes, someRole, someParams), 30)) {
      for (const its of nodes) its.class_order &&= [...new Set(its.class_order)];
      for (const write of [
        () => seed(nodes, { allow_mass_change: true }),
        () => client.roles.put(name, { default_params }),
      ]) {
        await write();
        const expected = await served();
        expect(await sql('select * from audit.classification order by certname')).toEqual(expected);
        moments.push([(await sql('select now()::text'))[0].now, expected]);
      }
    }
    expect(moments.flatMap(([, expected]) => expected).length).toBeGreaterThan(60);
    for (const [moment, expected] of moments)
      expect(await sql('select * from audit.classification_at($1) order by certname', [moment])).toEqual(expected);
  });

  test("agrees with the server's reading of any rows that psql can leave", async () => {
    const db = connect(await createDatabase(), { size: 1, silenceMs: 30_000 });
    onTestFinished(() => db.destroy());
    const rowsOf = async (text) => (await raw.raw(text).execute(db)).rows;
    await rowsOf("insert into statuses (name) values ('production'), ('staging'), ('testing') on conflict do nothing");
    // psql can leave these columns in any combination.
    const columns = fc.record({
      previous_environment: fc.option(someEnvironment),
      override_environment: fc.option(someEnvironment),
    });
    const roles = fc.tuple(someParams, someParams);
    const property = fc.asyncProperty(someDeliveredNodes, columns, roles, async (nodes, placed, [web, database]) => {
      const defaults = { 'roles::web': web, 'roles::db': database };
      const rows = nodes
        .map((its) => ({ ...its, ...placed, role: its.role || null, stack: null }))
        .sort((a, b) => compareText(a.certname, b.certname));
      await rowsOf('delete from nodes');
      await saveRecords(
        db,
        'role',
        Object.entries(defaults).map(([name, default_params]) => ({
          name,
          description: '',
          default_params,
          classes: {},
        })),
      );
      const withJson = rows.map((row) => ({
        ...row,
        send_class_params: JSON.stringify(row.send_class_params),
        class_order: row.class_order && JSON.stringify(row.class_order),
      }));
      if (rows.length > 0) await db.insertInto('nodes').values(withJson).execute();

      const records = rows.map(nodeFromRow);
      const expected = records.map((record, index) => {
        const { classes, environment, imposesEnvironment, parameters } = classify(
          record,
          layersBelow(defaults[record.role]),
        );
        const class_parameters = Object.fromEntries(classes);
        const { certname, role, stack, verbatim } = record;
        const imposed_environment = imposesEnvironment ? environment : null;
        const fields = { certname, role, environment, imposed_environment, stack, verbatim };
        return {
          ...fields,
          send_class_params: rows[index].send_class_params,
          enc_variables: record.enc_variables,
          classes: classNames({ classes }),
          class_parameters,
          parameters,
          exact: null,
          role_exact: null,
          ...WITHOUT_FACTS,
        };
      });
      for (const source of ['audit.classification', 'audit.classification_at(now())']) {
        expect(await rowsOf(`select * from ${source} order by certname`)).toEqual(expected);
      }
      expect(
        await db.selectFrom('nodes').select(DECLARED_ENVIRONMENT.as('name')).orderBy('certname').execute(),
      ).toEqual(records.map(({ placement }) => ({ name: statusOf(declaredEnvironment(placement)) })));
      expect(await rowsOf('select certname, returns_to from audit.overrides order by certname')).toEqual(
        records.flatMap(({ certname, placement }) =>
          placement.kind === 'override' ? { certname, returns_to: statusOf(placement.previous) } : [],
        ),
      );
    });
    await fc.assert(property, { seed: SEED, numRuns: 150 });
  });
});

describeWith(['postgres'], 'recorded lookups', () => {
  test('leave out probes, which are not nodes asking', async () => {
    const { seed, lookUp, get, client, sql, stop } = await startEncapi();
    await seed([A, node('quiet.net')]);
    await Promise.all([
      lookUp('A.net'),
      lookUp('stranger.net'),
      lookUp('%00'),
      client.classify('quiet.net'),
      get('/ui/nodes/quiet.net'),
      client.classify('probed.net').catch(() => {}),
    ]);
    await stop();
    expect(await sql('select certname from audit.last_seen where last_asked is not null')).toEqual([
      { certname: 'a.net' },
    ]);
    expect(await sql('select certname from audit.quiet_nodes')).toEqual([{ certname: 'quiet.net' }]);
    expect(await sql('select certname from audit.unknown_hosts')).toEqual([{ certname: 'stranger.net' }]);
  });

  test('stay bounded under a flood of made-up names', async () => {
    const url = await createDatabase();
    const db = connect(url, { size: 1, silenceMs: 0 });
    const recorder = new Recorder(db);
    for (let wave = 0; wave < 12; wave++) {
      for (let index = 0; index < 5000; index++)
        recorder.note('unknown', `made-up-${wave}-${index}`, { compiler: `c-${wave}-${index}` });
      expect(recorder.backlog).toBe(2000);
      await recorder.flush();
    }
    await db.destroy();
    expect(await query(url, 'select count(*)::int from audit.unknown_hosts')).toEqual([{ count: KEPT_UNKNOWN_HOSTS }]);
    expect(await query(url, 'select count(*)::int from audit.compilers')).toEqual([{ count: 1000 }]);
  });
});

describeWith(['postgres'], 'an auditor with psql', () => {
  const asAuditor = (text) => psql(encapi.databaseUrl, `set role encapi_auditor;\n${text}`);

  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.seedExample();
    const [{ now }] = await started.sql('select now()::text');
    await started.cli('gate', '--inventory', EXAMPLE_INVENTORY);
    await started.sql(
      `update nodes set params = params || '{"rack": "z9"}' where certname = '${WORKER}'; delete from nodes where certname like 'ns1%'`,
    );
    await started.cli('gate', '--inventory', EXAMPLE_INVENTORY);
    await started.client.setEnvironment('etcd01.main.example.net', {
      environment: 'development',
      for: '4h',
      reason: 'new kernel',
    });
    await started.client.createToken({ name: 'ci', scope: 'read' });
    await started.lookUp('stranger.net');
    await started.lookUp(BURST_WORKER);
    await started.stop();
    return { ...started, now };
  });

  test('gets an answer from every query of the manual', async () => {
    const answers = [];
    for (const text of codeBlocks('sql'))
      answers.push((await asAuditor(text.replace('2026-12-24 03:10+11', encapi.now))).output);
    expect(answers).toEqual(
      [
        /^roles::infra::k8s::worker\|production\|.*"rack": "b2"/,
        /update\|encapi\|.*\n.*create\|write-token\|1\|default/,
        /k8swrk01.*\|rack\|"b2"\|"z9"\n$/,
        /delete\|node\|ns1.*\n.*update\|node\|k8swrk01/,
        /ns1.main.example.net\|roles::infra::dns::master\n$/,
        /^etcd01.main.example.net\|\|roles/,
        /^(.*\n){6}$/,
        /^sydney\|.*k8swrk01/m,
        /^stranger.net\|.*\|refused\n$/,
        new RegExp(`^${BURST_WORKER}\\|burst\\|roles::infra::k8s::worker\\|2.*\n$`),
        /^(.*\|\n){8}$/,
        /^etcd01.main.example.net\|development\|production\|2.*\|write-token\|new kernel\n$/,
        /\|write-token\|GATE OPEN/,
        /^\d+\|k8swrk01.*`rack` has another value.*\n\d+\|ns1.*not seeded/,
      ].map((pattern) => expect.stringMatching(pattern)),
    );
  });

  test('has no right but to read the audit schema', async () => {
    for (const text of ['select from encapi_internal.tokens', 'select from nodes', 'delete from audit.gate_results']) {
      expect((await asAuditor(text)).stderr).toContain('permission denied');
    }
  });

  test('sees the history of tokens without their hashes', async () => {
    expect((await asAuditor("select after from audit.changes where kind = 'token'")).stdout).toMatch(
      /^(?!.*hash).*"scope": "read"/,
    );
  });

  test('finds a comment on every view', async () => {
    expect(
      await encapi.sql(
        "select relname from pg_class where relnamespace = 'audit'::regnamespace and obj_description(oid, 'pg_class') is null",
      ),
    ).toEqual([]);
  });
});
