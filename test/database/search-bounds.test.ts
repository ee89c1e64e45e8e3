import fc from 'fast-check';
import { expect, test } from 'vitest';
import { connect } from '../../api/store/connection.ts';
import { readGroups } from '../../api/store/groups.ts';
import { listNodes } from '../../api/store/nodes.ts';
import { listRecords } from '../../api/store/records.ts';
import { readTransaction } from '../../api/store/transactions.ts';
import { matchingNodes, searchNodes } from '../../api/usecases/node-search.ts';
import { shownTo } from '../../api/usecases/reader.ts';
import { Layering } from '../../core/classify/layering.ts';
import { nodeTest } from '../../core/classify/node-search.ts';
import { byName } from '../../core/model/records.ts';
import { sample } from '../support/arbitraries.ts';
import { createDatabase, query } from '../support/database.ts';
import { atEnd } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

const name = fc.constantFrom('a', 'b', 'password', 'marked', 'enc_env');
const scalar = fc.constantFrom(
  'x',
  'yx',
  `glpat-${'x'.repeat(20)}`,
  'a=x',
  'q"\\.',
  '30',
  30,
  1.5,
  1e-7,
  true,
  null,
  'production',
);
const value = fc.oneof(
  { weight: 4, arbitrary: scalar },
  fc.array(scalar, { maxLength: 2 }),
  fc.dictionary(name, scalar, { maxKeys: 1 }),
);
const params = fc.dictionary(name, value, { maxKeys: 2 });
const classes = fc.dictionary(fc.constantFrom('c', 'c::d'), params, { maxKeys: 1 });
const estates = fc.record({
  roles: fc.tuple(...['r', 's'].map((its) => fc.record({ name: fc.constant(its), default_params: params, classes }))),
  groups: fc.array(fc.record({ params, match: fc.constantFrom({ params: { a: 'x' } }, { role: 'r' }) }), {
    maxLength: 1,
  }),
  nodes: fc.array(
    fc.record({
      params,
      classes,
      role: fc.constantFrom('r', 's', null),
      stack: fc.constantFrom('tofu', null),
      exact: fc.constantFrom(null, null, '{params: {a: 30.0, b: !ruby/symbol x}}'),
    }),
    { minLength: 60, maxLength: 60 },
  ),
});
const term = fc
  .tuple(
    fc.constantFrom('', '', 'a=', 'a=', 'b: ', 'b=', 'c::d::a=', 'a*=', 'password=', 'marked=', 'enc_env='),
    fc.oneof(
      scalar.map(String),
      scalar.map((its) => JSON.stringify(its)),
      fc.constantFrom('*', '*x', '3*', '30.0', '*e-7', 't*', '*\\*', '["x"]', '*shown*', '\0'),
    ),
  )
  .map((parts) => parts.join(''));
const filters = fc.record({
  param: fc.oneof(fc.tuple(term), fc.tuple(term), fc.tuple(term, term)),
  readsAll: fc.boolean(),
});

async function store(url, { roles, groups, nodes }) {
  const insert = (table, columns, rows) =>
    query(
      url,
      `insert into ${table} (${columns}) select ${columns} from jsonb_populate_recordset(null::${table}, $1)`,
      [JSON.stringify(rows)],
    );
  await query(url, 'delete from nodes; delete from roles; delete from encapi_internal.groups');
  await insert('roles', 'name, default_params, classes', roles);
  await insert(
    'encapi_internal.groups',
    'name, match, params',
    groups.map((group) => ({ ...group, name: 'g' })),
  );
  const rows = nodes.map((node, index) => ({ ...node, certname: `n${index}`, environment: 'production' }));
  await insert('nodes', 'certname, role, environment, stack, params, classes, exact', rows);
}

describeWith(['postgres'], 'a search by parameter', () => {
  test('finds the nodes that classifying each of them finds', async () => {
    const url = await createDatabase();
    await query(
      url,
      `insert into statuses (name) values ('production') on conflict do nothing;
       insert into encapi_internal.last_applies (stack, at, actor, environments, sensitive)
         values ('tofu', now(), 'ci', '{}', '{params.marked}')`,
    );
    const db = connect(url, { size: 1, silenceMs: 30_000 });
    atEnd(() => db.destroy());
    const allFilters = sample(filters, 1200);
    let withResults = 0;
    for (const estate of sample(estates, 12)) {
      await store(url, estate);
      const nodes = await listNodes(db, {});
      const roles = byName(await listRecords(db, 'role'));
      const groups = await readGroups(db);
      for (const filter of allFilters.splice(0, 100)) {
        const fits = nodeTest(filter, new Layering(roles, groups, await shownTo(db, filter)));
        const expected = nodes.filter(fits).map(({ certname }) => certname);
        const found = await readTransaction(db, async (tx) => {
          const { rows, total } = await searchNodes(tx, filter, { offset: 2, limit: 3 });
          const listed = [];
          for await (const { certname } of matchingNodes(tx, filter)) listed.push(certname);
          return { page: rows.map(({ certname }) => certname), total, listed };
        });
        expect(found, JSON.stringify(filter)).toEqual({
          page: expected.slice(2, 5),
          total: expected.length,
          listed: expected,
        });
        if (expected.length > 0) withResults++;
      }
    }
    expect(withResults).toBeGreaterThan(400);
  });
});
