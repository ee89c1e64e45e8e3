import { describe, expect, test } from 'vitest';
import { createSandbox } from '../../scripts/sandbox.ts';
import { query } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { atEnd, setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';

// A cluster with the roles of Azure Database for PostgreSQL. Its administrator is no superuser, and the schema public
// of each database belongs to azure_pg_admin, and not to the owner of the database.

async function managedCluster() {
  const { cluster, remove } = await createSandbox(['fsync = off']);
  atEnd(remove);
  await cluster.query(`create role azure_pg_admin;
    create role administrator login createdb createrole in role azure_pg_admin`);
  await query(cluster.url('template1'), 'alter schema public owner to azure_pg_admin');
  const urlOf = (role, database) => cluster.url(database).replace('encapi@', `${role}@`);
  const administer = (text, database = 'postgres') => query(urlOf('administrator', database), text);
  await administer('create role app login; grant app to administrator; create role auditor login');
  return { urlOf, administer };
}

describeWith(['postgres'], 'on a managed Postgres', () => {
  describe.each([
    ['the administrator', 'administrator'],
    ['an owner that may not create tables in public', 'app'],
  ])('%s', (_title, role) => {
    const managed = setUpOnce(async () => {
      const { urlOf, administer } = await managedCluster();
      await administer(`create database estate owner ${role}`);
      const encapi = await startEncapi({ DATABASE_URL: urlOf(role, 'estate') });
      const groups = [{ name: 'all', match: { certname: '*.net' }, params: { zone: 'a' } }];
      await encapi.seed([node('a.net', { params: { motd: 'the-old-text' } })], { groups });
      return { urlOf, administer, encapi };
    });

    test('serves what was applied', async () => {
      expect((await managed.encapi.lookUp('a.net')).text).toContain('zone: ');
    });

    test('starts a second time', async () => {
      const second = await startEncapi({ DATABASE_URL: managed.encapi.databaseUrl });
      expect((await second.lookUp('a.net')).status).toBe(200);
    });

    test('lets an auditor read every view', async () => {
      const { urlOf, administer, encapi } = managed;
      if (role === 'app') {
        await administer('create role encapi_auditor nologin');
        await startEncapi({ DATABASE_URL: encapi.databaseUrl });
      }
      await administer('grant encapi_auditor to auditor');
      const audit = (text) => query(urlOf('auditor', 'estate'), text);
      for (const { viewname } of await audit("select viewname from pg_views where schemaname = 'audit'"))
        await audit(`select * from audit.${viewname}`);
      expect(await audit('select certname from audit.classification_at(now())')).toEqual([{ certname: 'a.net' }]);
    });

    test('can redact the history', async () => {
      const { encapi } = managed;
      await encapi.client.nodes.put('a.net', { role: 'roles::web', environment: 'production' });
      await encapi.client.redact({ kind: 'node', name: 'a.net', key: 'motd' });
      expect(await encapi.sql("select from audit.changes as c where c::text like '%the-old-text%'")).toEqual([]);
    });
  });

  describe('a role that cannot create the tables', () => {
    const managed = setUpOnce(managedCluster);

    test('is told to own the database', async () => {
      await managed.administer('create database theirs');
      await expect(startEncapi({ DATABASE_URL: managed.urlOf('app', 'theirs') })).rejects.toThrow(
        'alter database theirs owner to app',
      );
    });

    test('does not hide the tables of a Go encapi behind new ones', async () => {
      await managed.administer('create database adopted owner app');
      await managed.administer('create table nodes (); revoke usage on schema public from public', 'adopted');
      await expect(startEncapi({ DATABASE_URL: managed.urlOf('app', 'adopted') })).rejects.toThrow(
        'grant usage, create on schema public to app',
      );
    });

    test('is told which grant it lacks if its search path has only public', async () => {
      await managed.administer('create database narrow owner app');
      await managed.administer('alter database narrow set search_path = public');
      await expect(startEncapi({ DATABASE_URL: managed.urlOf('app', 'narrow') })).rejects.toThrow(
        'grant usage, create on schema public to app',
      );
    });
  });
});
