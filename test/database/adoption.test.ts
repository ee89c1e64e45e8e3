import { expect, test } from 'vitest';
import { query } from '../support/database.ts';
import { node, spawnEncapi, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { GO_SECOND_MIGRATION, GO_TRACKING, goDatabase } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';

const ROWS = 'select certname, role, environment, params, created_at, updated_at from nodes order by certname';

for (const [form, more] of [
  ['at its first version', ''],
  ['with its tracking table', GO_TRACKING],
  ['with its second migration', GO_SECOND_MIGRATION],
  ['with both', GO_TRACKING + GO_SECOND_MIGRATION],
]) {
  describeWith(['postgres'], `a Go encapi's database ${form}`, () => {
    const adopted = setUpOnce(async () => {
      const DATABASE_URL = await goDatabase(more);
      return { before: await query(DATABASE_URL, ROWS), encapi: await spawnEncapi({ DATABASE_URL }) };
    });

    test('keeps every row', async () => {
      expect(await adopted.encapi.sql(ROWS)).toEqual(adopted.before);
    });

    test.each(['Upper.net', 'upper.net'])('answers for %s', async (certname) => {
      expect((await adopted.encapi.lookUp(certname)).text).toMatch(/environment: feature-x\n.*port: 1000000\n/s);
    });

    test('has its invalid rows reported', async () => {
      await expect.poll(adopted.encapi.output).toContain('rows that a write would refuse');
      expect(await adopted.encapi.cli('validate', '--stored')).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/feature-x.*Upper.net.*upper case.*reserves \$title/s),
      });
    });

    test('gets a history that starts with its rows', async () => {
      const { sql } = adopted.encapi;
      expect(await sql('select * from audit.classification_at(now()) order by 1')).toEqual(
        await sql('select * from audit.classification order by 1'),
      );
    });

    test("records both of the Go encapi's versions", async () => {
      expect(await adopted.encapi.sql('select count(*)::int from schema_migrations')).toEqual([{ count: 2 }]);
    });

    test('keeps a node in testing through an apply if it has a way back', async () => {
      const encapi = await startEncapi({ DATABASE_URL: await goDatabase(more) });
      await encapi.seed([node('b.net')]);
      const { environment } = await encapi.client.nodes.get('b.net');
      expect(environment).toBe(more.includes(GO_SECOND_MIGRATION) ? 'testing' : 'production');
    });

    test('lets a node with upper case be deleted', async () => {
      const encapi = await startEncapi({ DATABASE_URL: await goDatabase(more) });
      await encapi.client.nodes.delete('Upper.net');
      expect((await encapi.lookUp('upper.net')).status).toBe(404);
    });
  });
}
