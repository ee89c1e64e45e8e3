import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { notFound } from '../../core/errors/encapi-error.ts';
import { coverageLines, GROUP_TITLES } from '../../core/gate/formats.ts';
import { decodeValues } from '../../core/model/exact.ts';
import { ChangesetParams, type Explanation } from '../../core/schemas/history.ts';
import { CertnameParams, NameParams } from '../../core/schemas/records.ts';
import { sortedEntries } from '../../core/values/json.ts';
import type { Params } from '../../core/values/value.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { seesHistory } from '../access/permissions.ts';
import { callerKey } from '../http/callers.ts';
import type { App } from '../http/route-config.ts';
import type { Services } from '../http/services.ts';
import { parseSpool } from '../jobs/spool.ts';
import {
  admittedHosts,
  askingHosts,
  countAsked,
  countByRoleAndEnvironment,
  currentOverrides,
  findSeenNode,
  pageOfNodes,
  stackNames,
} from '../store/console-queries.ts';
import { latestGateSummary } from '../store/gate-results.ts';
import { findChangeset, listChangesets } from '../store/history.ts';
import { findRecord, listRecords } from '../store/records.ts';
import { chartOf, largestFirst } from './chart.ts';
import { historyPage, Older, PAGE_ROWS } from './history-page.ts';
import { render } from './render.ts';
import { switchOffConditions } from './switch-off.ts';

// What each page of the console loads for its template.

const read = { access: 'read' } as const;
const history = { access: 'history' } as const;

const NodeSearch = Type.Object({
  ...Object.fromEntries(['name', 'role', 'environment', 'stack'].map((field) => [field, Type.Optional(Type.String())])),
  asked: Type.Optional(Type.String({ pattern: '^(yes|no)?$' })),
  page: Type.Optional(Type.Integer({ minimum: 1, maximum: 1_000_000 })),
});
type NodeSearch = Partial<Record<'name' | 'role' | 'environment' | 'stack' | 'asked', string>> & { page?: number };

function valueLines(values: Params): string[] {
  return sortedEntries(values).map(([name, value]) => `${name}: ${yamlValue(value)}`);
}

export function addPages(app: App, services: Services): void {
  const { db, classifier, jobs } = services;

  const explain = async (request: FastifyRequest, certname: string): Promise<Explanation> => {
    const input = { ...(await classifier.identify(certname)), withAuthors: seesHistory(request.caller) };
    return parseSpool(await jobs.read(callerKey(request), 'explain', input));
  };

  const nodeListing = async (search: NodeSearch): Promise<Record<string, unknown>> => {
    const { name, role, environment, stack, asked, page = 1 } = search;
    // A form sends the fields that were left empty too.
    const filter = {
      name: name?.trim() || undefined,
      role: role || undefined,
      environment: environment || undefined,
      stack: stack || undefined,
    };
    const offset = (page - 1) * PAGE_ROWS;
    const found = await pageOfNodes(db, filter, asked ? asked === 'yes' : undefined, offset, PAGE_ROWS);
    return {
      ...found,
      search: { ...filter, asked },
      page,
      offset,
      pages: Math.ceil(found.total / PAGE_ROWS),
    };
  };

  app.get('/ui', { config: read }, async (request, reply) => {
    const [rows, asked, gate, unknown, fallback, admitted, overrides] = await Promise.all([
      countByRoleAndEnvironment(db),
      countAsked(db),
      latestGateSummary(db),
      askingHosts(db, 'audit.unknown_hosts'),
      askingHosts(db, 'audit.fallback_hosts'),
      admittedHosts(db),
      currentOverrides(db),
    ]);
    const nodes = rows.reduce((sum, row) => sum + row.nodes, 0);
    const conditions = switchOffConditions({
      nodes,
      asked,
      gateOpen: gate?.report.open,
      recentFallbacks: fallback.recent,
      recentUnknown: unknown.recent,
    });
    const origin = `${request.protocol}://${request.host}`;
    return render(reply, 'overview', {
      title: 'Overview',
      nodes,
      asked,
      gate,
      unknown,
      fallback,
      admitted,
      overrides,
      conditions,
      origin,
      chart: chartOf(rows),
      coverageLines,
      GROUP_TITLES,
    });
  });

  app.get('/ui/nodes', { config: read, schema: { querystring: NodeSearch } }, async ({ query }, reply) => {
    const [listing, roles, statuses, stacks] = await Promise.all([
      nodeListing(query),
      listRecords(db, 'role'),
      listRecords(db, 'environment'),
      stackNames(db),
    ]);
    const choices = {
      role: roles.map(({ name }) => name),
      environment: statuses.map(({ name }) => name),
      stack: stacks,
    };
    return render(reply, 'nodes', { title: 'Nodes', ...listing, choices });
  });

  app.get(
    '/ui/nodes/:certname',
    { config: read, schema: { params: CertnameParams, querystring: Older } },
    async (request, reply) => {
      const explanation = await explain(request, request.params.certname).catch((error) => {
        // A deleted node still has a history.
        if (error.code !== 'not_found') throw error;
      });
      const certname = explanation?.certname ?? request.params.certname;
      const { entries, more } = await historyPage(services, request, { certname, before: request.query.before });
      const node = explanation && (await findSeenNode(db, certname));
      if (!explanation && entries.length === 0) throw notFound();
      const document = explanation && (await classifier.lookUp(certname, 'final', true)).document;
      return render(reply, 'node', {
        title: certname,
        node,
        explanation,
        document,
        agentChooses: !/^environment:/m.test(document ?? ''),
        entries,
        more,
      });
    },
  );

  app.get('/ui/roles', { config: read }, async (_request, reply) => {
    const [roles, rows] = await Promise.all([listRecords(db, 'role'), countByRoleAndEnvironment(db)]);
    return render(reply, 'roles', { title: 'Roles', roles, sizes: new Map(largestFirst(rows, 'role')) });
  });

  app.get(
    '/ui/roles/:name',
    { config: read, schema: { params: NameParams, querystring: Older } },
    async (request, reply) => {
      const role = await findRecord(db, 'role', request.params.name);
      if (!role) throw notFound();
      const { default_params, classes } = decodeValues(role);
      const listing = await nodeListing({ role: role.name });
      return render(reply, 'role', {
        title: role.name,
        role,
        defaults: valueLines(default_params),
        classes: valueLines(classes),
        ...listing,
        ...(await historyPage(services, request, { role: role.name, before: request.query.before })),
      });
    },
  );

  app.get('/ui/changesets', { config: history, schema: { querystring: Older } }, async ({ query }, reply) => {
    const changesets = await listChangesets(db, { before: query.before, limit: PAGE_ROWS });
    return render(reply, 'changesets', { title: 'Changesets', changesets, more: changesets.length === PAGE_ROWS });
  });

  app.get(
    '/ui/changesets/:id',
    { config: history, schema: { params: ChangesetParams, querystring: Older } },
    async (request, reply) => {
      const { params, query } = request;
      const changeset = await findChangeset(db, params.id);
      if (!changeset) throw notFound();
      return render(reply, 'changeset', {
        title: `Changeset ${params.id}`,
        changeset,
        ...(await historyPage(services, request, { changeset: params.id, before: query.before })),
      });
    },
  );
}
