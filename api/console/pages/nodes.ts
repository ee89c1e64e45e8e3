import { Type } from 'typebox';
import { NO_ROLE } from '../../../core/codec/records.ts';
import { LIMITS } from '../../../core/errors/limits.ts';
import { OneOf } from '../../../core/schemas/parts.ts';
import { hostIn } from '../../../core/text/host-names.ts';
import { certnameProblem } from '../../../core/validate/names.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { allCompilers } from '../../store/compilers.ts';
import { stackNames } from '../../store/node-listing.ts';
import { recordNames } from '../../store/records.ts';
import { WITHOUT_ROLE } from '../links.ts';
import { FilterField, nonEmpty, paged, pageField } from '../paging.ts';
import { render } from '../render.ts';
import { findNodes, nearHosts, otherMatches } from '../search.ts';

const NodeSearch = Type.Object({
  ...pageField,
  name: FilterField,
  param: FilterField,
  class: FilterField,
  role: FilterField,
  group: FilterField,
  environment: FilterField,
  stack: FilterField,
  overridden: Type.Optional(OneOf(['', 'yes', 'no'] as const)),
  asked: Type.Optional(OneOf(['', 'yes', 'no', 'quiet', 'not-today', 'no-compiler'] as const)),
  compiler: FilterField,
});

const CHOICES = { offset: 0, limit: LIMITS.stackGroups };

export function nodesPage(app: App, services: Services): void {
  const { db, settings } = services;
  const choices = async (kind: 'role' | 'group' | 'environment'): Promise<string[]> =>
    (await recordNames(db, kind, undefined, CHOICES)).rows;

  app.get('/ui/nodes', { config: { access: 'read' }, schema: { querystring: NodeSearch } }, async (request, reply) => {
    const { query } = request;
    const name = nonEmpty(query.name);
    const param = nonEmpty(query.param);
    const role = nonEmpty(query.role);
    const filter = {
      name,
      param: param === undefined ? undefined : [param],
      class: nonEmpty(query.class),
      role: role === WITHOUT_ROLE ? NO_ROLE : role,
      group: nonEmpty(query.group),
      environment: nonEmpty(query.environment),
      stack: nonEmpty(query.stack),
      overridden: query.overridden ? query.overridden === 'yes' : undefined,
      asked: query.asked || undefined,
      compiler: nonEmpty(query.compiler),
    };
    const nodes = await paged(query, (slice) => findNodes(services, request, filter, slice));
    const isOnlyName = Object.values(filter).filter((value) => value !== undefined).length === 1;
    const missing = name !== undefined && isOnlyName && nodes.total === 0 ? hostIn(name) : undefined;
    return render(reply, 'nodes', {
      title: 'Nodes',
      nodes,
      name,
      others: name !== undefined && nodes.page === 1 ? await otherMatches(services, name) : [],
      missingHost: missing && !certnameProblem(missing) && !missing.includes('=') ? missing : undefined,
      near: missing ? await nearHosts(services, request, missing) : [],
      missesResolver: param !== undefined && Boolean(settings.distroApiUrl),
      choices: {
        role: [WITHOUT_ROLE, ...(await choices('role'))],
        group: await choices('group'),
        environment: await choices('environment'),
        stack: await stackNames(db),
        compiler: (await allCompilers(db)).map(({ name }) => name),
      },
    });
  });
}
