import { type Static, type TObject, Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import { environmentView, roleView } from '../../../core/model/views.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { EnvironmentBody, EnvironmentView, NameParams, RoleBody, RoleView } from '../../../core/schemas/records.ts';
import type { Services } from '../../services.ts';
import { findRecord, listRecords, type Records } from '../../store/records.ts';
import type { Db } from '../../store/tables.ts';
import { deleteRecord, putEnvironment, putRole, type Written } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { writeOf } from '../callers.ts';
import type { App } from '../route-config.ts';

interface Collection<Table extends 'roles' | 'statuses'> {
  table: Table;
  noun: string;
  body: TObject;
  view: TObject;
  show: (record: Records[Table]) => Static<TObject>;
  put: (tx: Db, name: string, body: RoleBody) => Promise<Written<Records[Table]>>;
}

function collectionRoutes<Table extends 'roles' | 'statuses'>(
  app: App,
  { db, writer }: Services,
  { table, noun, body, view, show, put }: Collection<Table>,
): void {
  const url = `/api/v1/${table}/:name`;
  const ofOne = { tags: [table], params: NameParams, response: { 200: view } };

  app.get(
    `/api/v1/${table}`,
    {
      config: { access: 'read' },
      schema: { tags: [table], summary: `List ${table}`, response: { 200: Type.Array(view) } },
    },
    async () => (await listRecords(db, table)).map(show),
  );

  app.get(url, { config: { access: 'read' }, schema: { ...ofOne, summary: `Get a ${noun}` } }, async ({ params }) => {
    const record = await findRecord(db, table, params.name);
    if (!record) throw notFound();
    return show(record);
  });

  app.put(
    url,
    { config: { access: 'full', goBody: {} }, schema: { ...ofOne, summary: `Create or replace a ${noun}`, body } },
    async (request, reply) => {
      const { record, warnings } = await writer.transaction(writeOf(reply), (tx) =>
        put(tx, request.params.name, request.body),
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
      await writer.transaction(writeOf(reply), (tx) => deleteRecord(tx, table, request.params.name));
      return reply.code(204).send(null);
    },
  );
}

export function definitionRoutes(app: App, services: Services): void {
  collectionRoutes(app, services, {
    table: 'roles',
    noun: 'role',
    body: RoleBody,
    view: RoleView,
    show: roleView,
    put: putRole,
  });
  collectionRoutes(app, services, {
    table: 'statuses',
    noun: 'status',
    body: EnvironmentBody,
    view: EnvironmentView,
    show: environmentView,
    put: putEnvironment,
  });
}
