import type { FastifyRequest } from 'fastify';
import { toWritten } from '../../../core/codec/written.ts';
import { notFound } from '../../../core/errors/encapi-error.ts';
import { byName, type Records } from '../../../core/model/records.ts';
import type { GroupMembers, GroupSummary } from '../../../core/schemas/groups.ts';
import { NameParams } from '../../../core/schemas/records.ts';
import { compareText } from '../../../core/values/json.ts';
import type { Params } from '../../../core/values/value.ts';
import { yamlBlock, yamlValue } from '../../../core/values/yaml-writer.ts';
import { readsAll } from '../../access/permissions.ts';
import { shownFor } from '../../http/callers.ts';
import { runRead } from '../../http/job-replies.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { parseSpool } from '../../jobs/spool.ts';
import { type Deletion, deletedRecords } from '../../store/deleted-records.ts';
import { excerptOf } from '../../store/excerpts.ts';
import { rowBefore } from '../../store/history-pages.ts';
import { countByRoleAndEnvironment, seenNodes } from '../../store/node-listing.ts';
import { findRecord, listRecords, recordNames } from '../../store/records.ts';
import { TABLES } from '../../store/rows.ts';
import { largestFirst } from '../chart.ts';
import { FIRST, HISTORY_STEPS, NameQuery, nonEmpty, PageQuery, PREVIEW, paged } from '../paging.ts';
import { render } from '../render.ts';
import { deletedMatches, findNodes } from '../search.ts';

// The pages of roles and groups.

type Kind = 'role' | 'group';

const config = { access: 'read' } as const;
const listRoute = { config, schema: { querystring: NameQuery } };
const recordRoute = { config, schema: { params: NameParams, querystring: PageQuery } };

function valueLines(values: Params, order?: string[] | null): string[] {
  return (order ?? Object.keys(values).sort(compareText)).map((name) => `${name}: ${yamlValue(values[name] ?? null)}`);
}

export function definitionPages(app: App, services: Services): void {
  const { db, jobs } = services;

  const listing = async (kind: Kind, query: { name?: string; page?: number }): Promise<object> => {
    const name = nonEmpty(query.name);
    return {
      names: await paged(query, (slice) => recordNames(db, kind, name, slice)),
      others: name === undefined ? [] : await deletedMatches(services, kind, name),
    };
  };

  /** Loads the record. If it was deleted, a viewer who may see history gets its last version. */
  const load = async <K extends Kind>(
    kind: K,
    name: string,
    request: FastifyRequest<{ Querystring: { page?: number } }>,
  ): Promise<{ title: string; record?: Records[K]; deletion?: Deletion; history?: object }> => {
    const current = await findRecord(db, kind, name);
    const [deletion] = current ? [] : (await deletedRecords(db, kind, { exactly: name }, FIRST)).rows;
    if (!current && !deletion) throw notFound();
    if (!readsAll(request.caller))
      return { title: name, record: current && (await shownFor(request, services))(current), deletion };
    const record = deletion ? TABLES[kind].fromRow((await rowBefore(db, deletion.id)) as never) : current;
    const { rows, ...paging } = await paged(
      request.query,
      (slice) => runRead(request, jobs, 'changesPage', { search: { [kind]: name }, slice }),
      HISTORY_STEPS,
    );
    const steps = rows.map((entry) => ({ ...entry, entries: [entry] }));
    return { title: name, record, deletion, history: { ...paging, rows: steps } };
  };

  const groupMembers = async (request: FastifyRequest, name: string): Promise<GroupMembers> =>
    parseSpool(await runRead(request, jobs, 'groupMembers', { name }));

  app.get('/ui/roles', listRoute, async (request, reply) =>
    render(reply, 'roles', {
      title: 'Roles',
      ...(await listing('role', request.query)),
      roles: byName((await listRecords(db, 'role')).map(await shownFor(request, services))),
      sizes: new Map(largestFirst(await countByRoleAndEnvironment(db), 'role')),
    }),
  );

  app.get('/ui/roles/:name', recordRoute, async (request, reply) => {
    const { name } = request.params;
    const role = await load('role', name, request);
    const { default_params, classes } = role.record ?? { default_params: {}, classes: {} };
    return render(reply, 'role', {
      ...role,
      defaults: valueLines(default_params),
      classes: valueLines(classes, role.record?.class_order),
      nodes: await findNodes(services, request, { role: name }, PREVIEW),
    });
  });

  app.get('/ui/groups', listRoute, async (request, reply) => {
    const groups = await parseSpool<GroupSummary[]>(await runRead(request, jobs, 'listGroups', {}));
    return render(reply, 'groups', {
      title: 'Groups',
      ...(await listing('group', request.query)),
      groups: byName(groups),
    });
  });

  app.get('/ui/groups/:name', recordRoute, async (request, reply) => {
    const group = await load('group', request.params.name, request);
    const { name: _, description: __, stack: ___, ...fields } = group.record ?? { name: '' };
    const members: GroupMembers = group.deletion
      ? { nodes: [], admitted: [] }
      : await groupMembers(request, group.title);
    const { nodes, admitted, unknown = [], facts_seen_at } = members;
    return render(reply, 'group', {
      ...group,
      declaration: yamlBlock(toWritten(fields)).join('\n'),
      nodes: { rows: await seenNodes(db, excerptOf(nodes, PREVIEW).rows), total: nodes.length },
      admitted: excerptOf(admitted, PREVIEW),
      unknown: excerptOf(unknown, PREVIEW),
      factsSeenAt: facts_seen_at,
    });
  });

  app.get('/ui/groups/:name/unknown', recordRoute, async (request, reply) => {
    const { unknown = [] } = await groupMembers(request, request.params.name);
    return render(reply, 'names', {
      title: `Hosts that may match group ${request.params.name}`,
      lead: 'The group reads facts of them that are not known.',
      names: await paged(request.query, (slice) => excerptOf(unknown, slice)),
    });
  });

  app.get('/ui/groups/:name/admitted', recordRoute, async (request, reply) => {
    const { admitted } = await groupMembers(request, request.params.name);
    return render(reply, 'names', {
      title: `Admitted hosts of group ${request.params.name}`,
      lead: 'They are not listed, have asked in the last day, and get the values of this group.',
      names: await paged(request.query, (slice) => excerptOf(admitted, slice)),
    });
  });
}
