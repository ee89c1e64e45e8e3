import { type TObject, Type } from 'typebox';
import { definitionView } from '../../../core/codec/views.ts';
import type { DefinitionKind } from '../../../core/model/records.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { EnvironmentBody, EnvironmentView, NameParams, RoleBody, RoleView } from '../../../core/schemas/records.ts';
import { Retirement } from '../../../core/schemas/stacks.ts';
import { getRecord, listRecords } from '../../store/records.ts';
import { deleteDefinition } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { limitsOf, shownFor, writeOf } from '../callers.ts';
import { runChange } from '../job-replies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

interface Collection {
  /** As the Go encapi names it, in the path and in the singular. */
  path: string;
  noun: string;
  body: TObject;
  view: TObject;
}

const COLLECTIONS: Record<DefinitionKind, Collection> = {
  role: { path: 'roles', noun: 'role', body: RoleBody, view: RoleView },
  environment: { path: 'statuses', noun: 'status', body: EnvironmentBody, view: EnvironmentView },
};

function collectionRoutes(app: App, services: Services, kind: DefinitionKind): void {
  const { db, writer } = services;
  const { allow_mass_change } = Retirement.properties;
  const { path, noun, body, view } = COLLECTIONS[kind];
  const url = `/api/v1/${path}/:name`;
  const route = routesTagged(path);
  const oneRoute = routesTagged(path, { params: NameParams });

  app.get(`/api/v1/${path}`, route('read', `List ${path}`, Type.Array(view)), async (request) =>
    (await listRecords(db, kind)).map(await shownFor(request, services)).map(definitionView),
  );

  app.get(url, oneRoute('read', `Get a ${noun}`, view), async (request) =>
    definitionView((await shownFor(request, services))(await getRecord(db, kind, request.params.name))),
  );

  const putting = { body, goBody: {}, querystring: Type.Object(kind === 'role' ? { allow_mass_change } : {}) };
  app.put(url, oneRoute('full', `Create or replace a ${noun}`, view, putting), async (request, reply) => {
    const allowMassChange = (request.query as Retirement).allow_mass_change;
    const input = {
      kind,
      name: request.params.name,
      body: request.body,
      allowMassChange,
      ...limitsOf(request, services),
    };
    const { record, warnings } = await runChange(reply, services, 'apply', 'putDefinition', input);
    sendWarnings(reply, warnings);
    return record;
  });

  app.delete(url, oneRoute('full', `Delete a ${noun} that no node uses`, NoContent), async (request, reply) => {
    await writer.transaction(writeOf(reply), (tx) => deleteDefinition(tx, kind, request.params.name));
    return reply.code(204).send(null);
  });
}

export function definitionRoutes(app: App, services: Services): void {
  for (const kind of Object.keys(COLLECTIONS) as DefinitionKind[]) collectionRoutes(app, services, kind);
}
