import { type TObject, Type } from 'typebox';
import { definitionView } from '../../../core/codec/views.ts';
import type { DefinitionKind } from '../../../core/model/records.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { EnvironmentBody, EnvironmentView, NameParams, RoleBody, RoleView } from '../../../core/schemas/records.ts';
import { getRecord, listRecords } from '../../store/records.ts';
import { deleteDefinition, putDefinition } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { writeOf } from '../callers.ts';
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

function collectionRoutes(app: App, { db, writer }: Services, kind: DefinitionKind): void {
  const { path, noun, body, view } = COLLECTIONS[kind];
  const url = `/api/v1/${path}/:name`;
  const route = routesTagged(path);
  const oneRoute = routesTagged(path, { params: NameParams });

  app.get(`/api/v1/${path}`, route('read', `List ${path}`, Type.Array(view)), async () =>
    (await listRecords(db, kind)).map(definitionView),
  );

  app.get(url, oneRoute('read', `Get a ${noun}`, view), async ({ params }) =>
    definitionView(await getRecord(db, kind, params.name)),
  );

  app.put(url, oneRoute('full', `Create or replace a ${noun}`, view, { body, goBody: {} }), async (request, reply) => {
    const { record, warnings } = await writer.transaction(writeOf(reply), (tx) =>
      putDefinition(tx, kind, request.params.name, request.body),
    );
    sendWarnings(reply, warnings);
    return definitionView(record);
  });

  app.delete(url, oneRoute('full', `Delete a ${noun} that no node uses`, NoContent), async (request, reply) => {
    await writer.transaction(writeOf(reply), (tx) => deleteDefinition(tx, kind, request.params.name));
    return reply.code(204).send(null);
  });
}

export function definitionRoutes(app: App, services: Services): void {
  for (const kind of Object.keys(COLLECTIONS) as DefinitionKind[]) collectionRoutes(app, services, kind);
}
