import { queryOnce } from '../api/store/cluster-admin.ts';
import type { GateReport } from '../core/schemas/gate.ts';
import { type Replica, type Rig, sampleNodes } from './rig.ts';

// One estate with a past of any length. Its records, its edits and its gate are the same whatever that length is.

const NODES = 3000;
const GROUPS = 60;
const PASSING_NODES = 400;
const NODES_OF_AN_EDIT = 5;
/** Every node, role and group is changed and changed back, and some nodes come and go. */
const ROWS_OF_A_ROUND = 2 * (NODES + 40 + GROUPS + PASSING_NODES);

const OPEN_GATE: GateReport = {
  open: true,
  verdict: 'open',
  hosts: NODES,
  failing_hosts: 0,
  old_classifier: { name: 'Cobbler' },
  sources: [],
  problems: [],
  differences: [],
  broken_today: [],
  waived: [],
  notes: [],
};

/**
 * Writes the rows that the triggers would, in a fraction of their time. In each round an apply changes everything, and
 * small edits outside an apply change the nodes back.
 */
function pastOf(rounds: number): string {
  return `
    create temporary table versions as
      select kind, name, after as usual, row_number() over (partition by kind order by name) - 1 as place,
        jsonb_set(after, case kind when 'role' then '{default_params,port}' when 'group' then '{params,pdu}'
          else '{params,generation}' end::text[], '-1') as other
      from encapi_internal.changes where after ->> 'stack' = 'default' and kind in ('node', 'role', 'group');
    create temporary table steps as
      select 0 as step, kind, name, 'update' as action, usual as before, other as after from versions
      union all select 1, kind, name, 'update', other, usual from versions where kind <> 'node'
      union all select 2 + place / ${NODES_OF_AN_EDIT}, kind, name, 'update', other, usual from versions where kind = 'node'
      union all select 0, kind, 'vm#-' || place, 'create', null, usual from versions where kind = 'node' and place < ${PASSING_NODES}
      union all select 1, kind, 'vm#-' || place, 'delete', usual, null from versions where kind = 'node' and place < ${PASSING_NODES}
      order by step;
    do $$
    declare
      first bigint;
    begin
      for round in 1..${rounds} loop
        with made as (
          insert into encapi_internal.changesets (actor, via, stack)
          select 'bench', 'token', case when step < 2 then 'default' end from generate_series(0, (select max(step) from steps)) as step
          returning id)
        select min(id) into first from made;
        insert into encapi_internal.changes (changeset, kind, name, action, before, after)
        select first + step, kind, own, action,
          case action when 'delete' then before || jsonb_build_object('certname', own) else before end,
          case action when 'create' then after || jsonb_build_object('certname', own) else after end
        from steps, replace(name, '#', round::text) as own;
      end loop;
    end $$`;
}

/** The gate and one stack are older than nearly all of the history, so that no page can pass over it by its age. */
export async function withHistory(rig: Rig, rows: number): Promise<Replica> {
  const groups = Array.from({ length: GROUPS }, (_, index) => ({
    name: `rack${index}`,
    match: { params: { rack: `r${index}` } },
    params: { pdu: index },
  }));
  const seeding = await rig.seeded({ ...sampleNodes(NODES), groups });
  const { client, databaseUrl } = seeding;
  await client.apply('dormant', {
    nodes: [{ certname: 'old.example.net', role: 'roles::old', environment: 'production' }],
  });
  const [head] = await queryOnce<{ revision: number }>(
    databaseUrl,
    'select max(revision)::integer as revision from encapi_internal.changesets',
  );
  await client.storeGateResult({ ...OPEN_GATE, ...head });
  await seeding.stop();
  await queryOnce(databaseUrl, pastOf(Math.round((rows - NODES) / ROWS_OF_A_ROUND)));
  await queryOnce(
    databaseUrl,
    `update nodes set params = params || '{"edited": true}' where certname like 'host0000%'`,
  );
  await queryOnce(databaseUrl, 'vacuum analyze');
  return rig.replica(databaseUrl);
}
