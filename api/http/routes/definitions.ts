import { type Static, type TObject, Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import type { DefinitionKind, Records } from '../../../core/model/records.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { EnvironmentBody, EnvironmentView, NameParams, RoleBody, RoleView } from '../../../core/schemas/records.ts';
import { environmentView, roleView } from '../../../core/schemas/views.ts';
import { findRecord, listRecords } from '../../store/records.ts';
import { deleteDefinition, putDefinition } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { writeOf } from '../callers.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

interface Collection<K extends DefinitionKind> {
  /** As the Go encapi names it, in the path and in the singular. */
  path: string;
  noun: string;
  body: TObject;
  view: TObject;
  show: (record: Records[K]) => Static<TObject>;
}

const COLLECTIONS: { [K in DefinitionKind]: Collection<K> } = {
  role: { path: 'roles', noun: 'role', body: RoleBody, view: RoleView, show: roleView },
  environment: {
    path: 'statuses',
    noun: 'status',
    body: EnvironmentBody,
    view: EnvironmentView,
    show: environmentView,
  },
};

function collectionRoutes<K extends DefinitionKind>(app: App, { db, writer }: Services, kind: K): void {
  const { path, noun, body, view, show } = COLLECTIONS[kind];
  const url = `/api/v1/${path}/:name`;
  const ofOne = { tags: [path], params: NameParams, response: { 200: view } };

  app.get(
    `/api/v1/${path}`,
    {
      config: { access: 'read' },
      schema: { tags: [path], summary: `List ${path}`, response: { 200: Type.Array(view) } },
    },
    async () => (await listRecords(db, kind)).map(show),
  );

  app.get(url, { config: { access: 'read' }, schema: { ...ofOne, summary: `Get a ${noun}` } }, async ({ params }) => {
    const record = await findRecord(db, kind, params.name);
    if (!record) throw notFound();
    return show(record);
  });

  app.put(
    url,
    { config: { access: 'full', goBody: {} }, schema: { ...ofOne, summary: `Create or replace a ${noun}`, body } },
    async (request, reply) => {
      const { record, warnings } = await writer.transaction(writeOf(reply), (tx) =>
        putDefinition(tx, kind, request.params.name, request.body),
      );
      sendWarnings(reply, warnings);
      return show(record);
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
