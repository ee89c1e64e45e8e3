import { type TObject, Type } from 'typebox';
import { definitionView } from '../../../core/codec/views.ts';
import { notFound } from '../../../core/errors/encapi-error.ts';
import type { DefinitionKind } from '../../../core/model/records.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { EnvironmentBody, EnvironmentView, NameParams, RoleBody, RoleView } from '../../../core/schemas/records.ts';
import { findRecord, listRecords } from '../../store/records.ts';
import { deleteDefinition, putDefinition } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { writeOf } from '../callers.ts';
import type { App } from '../route-config.ts';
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
  const ofOne = { tags: [path], params: NameParams, response: { 200: view } };

  app.get(
    `/api/v1/${path}`,
    {
      config: { access: 'read' },
      schema: { tags: [path], summary: `List ${path}`, response: { 200: Type.Array(view) } },
    },
    async () => (await listRecords(db, kind)).map(definitionView),
  );

  app.get(url, { config: { access: 'read' }, schema: { ...ofOne, summary: `Get a ${noun}` } }, async ({ params }) => {
    const record = await findRecord(db, kind, params.name);
    if (!record) throw notFound();
    return definitionView(record);
  });

  app.put(
    url,
    { config: { access: 'full', goBody: {} }, schema: { ...ofOne, summary: `Create or replace a ${noun}`, body } },
    async (request, reply) => {
      const { record, warnings } = await writer.transaction(writeOf(reply), (tx) =>
        putDefinition(tx, kind, request.params.name, request.body),
      );
      sendWarnings(reply, warnings);
      return definitionView(record);
    },
  );

  app.delete(
    url,
    {
      config: { access: 'full' },
      schema: { ...ofOne, summary: `Delete a ${noun} that no node uses`, response: { 204: NoContent } },
    },
    async (request, reply) => {
      await writer.transaction(writeOf(reply), (tx) => deleteDefinition(tx, kind, request.params.name));
      return reply.code(204).send(null);
    },
  );
}

export function definitionRoutes(app: App, services: Services): void {
  for (const kind of Object.keys(COLLECTIONS) as DefinitionKind[]) collectionRoutes(app, services, kind);
}
