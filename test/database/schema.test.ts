import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { createDatabase } from '../support/database.ts';
import { describeWith, postgresProgram, succeed } from '../support/programs.ts';

const FILE = join(ROOT, 'migrations/schema.sql');

describeWith(['postgres'], 'migrations/schema.sql', () => {
  test('is what the migrations make (npm run schema)', async ({ skip }) => {
    const dumped = await succeed(postgresProgram('pg_dump'), ['--schema-only', '--no-owner', await createDatabase()]);
    const major = dumped.match(/pg_dump version (\d+)/)[1];
    const heading = `-- The schema after all migrations, as pg_dump ${major} prints it. \`npm run schema\` writes this file.\n`;
    if (!process.env.CI && !process.env.WRITE_SCHEMA && !readFileSync(FILE, 'utf8').startsWith(heading)) {
      skip(`the file is from another version of Postgres than ${major}, which prints a schema differently`);
    }
    // Its own comments and settings change with minor versions, and the key after \restrict with every run.
    const statements = dumped
      .replace(/^(?:--$|-- (?:Name:|Dumped|PostgreSQL)|SET |SELECT pg_catalog|\\).*\n/gm, '')
      .replace(/\n{3,}/g, '\n\n');
    await expect(`${heading}\n${statements.trim()}\n`).toMatchFileSnapshot(FILE);
  });
});
