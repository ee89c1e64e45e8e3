import { describe, expect, test } from 'vitest';
import { createDatabase, dump, psql, query, restore, session } from '../support/database.ts';
import { node, nodes, startEncapi } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { goDatabase } from '../support/old-databases.ts';
import { describeWith } from '../support/programs.ts';

function insert(...certnames) {
  const rows = certnames.map((certname) => `('${certname}', 'roles::web', 'production')`);
  return `insert into nodes (certname, role, environment) values ${rows.join(', ')};`;
}

function rename(from, to) {
  return `update nodes set certname = '${to}' where certname = '${from}';`;
}

async function withDefinitions() {
  const encapi = await startEncapi();
  await encapi.seed([node('first.net')]);
  return encapi;
}

async function lastChangeset({ client }) {
  return (await client.changesets())[0].changeset;
}

const TWINS = 'differ only in letter case';

describeWith(['postgres'], 'the database', () => {
  const encapi = setUpOnce(withDefinitions);

  test.each([
    ['upper case beside lower case', insert('a.net'), insert('A.net')],
    ['lower case beside upper case', insert('B.net'), insert('b.net')],
    ['two spellings with upper case', insert('Cc.net'), insert('CC.net')],
    ['both in one statement', 'select', insert('d.net', 'D.net')],
    ['a rename', insert('e.net', 'other.net'), rename('other.net', 'E.net')],
    ['a later statement of a transaction', insert('f.net'), insert('f2.net') + insert('F.net')],
    ['immediate constraints', insert('g.net'), `set constraints all immediate; ${insert('g2.net')}${insert('G.net')}`],
    ['a replication role', insert('h.net'), `set session_replication_role = replica; ${insert('H.net')}`],
    [
      'a rolled-back savepoint',
      insert('i.net'),
      `begin; savepoint s; ${insert('i2.net')} rollback to s; ${insert('I.net')} commit`,
    ],
  ])('refuses two nodes for one host: %s', async (_, first, second) => {
    await encapi.sql(first);
    await expect(encapi.sql(second)).rejects.toThrow(TWINS);
  });

  test('names both spellings and the remedy', async () => {
    await encapi.sql(insert('web01.example.net'));
    expect((await psql(encapi.databaseUrl, insert('Web01.example.net'))).stderr).toMatch(
      /"Web01.example.net" and "web01.example.net" differ only in letter case.*update or rename/,
    );
  });

  test.each([insert('dot.net.'), rename('first.net', 'dot.net.')])('refuses a trailing dot: %s', async (statement) => {
    await expect(encapi.sql(statement)).rejects.toThrow(
      '"dot.net." ends in a dot, so Puppet never asks for it; write "dot.net"',
    );
  });

  test('takes a certname with upper case by itself', async () => {
    await encapi.sql(insert('Alone.net'));
    expect((await encapi.lookUp('alone.net')).status).toBe(200);
  });

  test('takes a transaction that mends its certnames before it commits', async () => {
    await encapi.sql(
      `${insert('j.net', 'J.net', 'k.net.')} delete from nodes where certname = 'J.net'; ${rename('k.net.', 'k.net')}`,
    );
    expect(await encapi.certnames()).toEqual(expect.arrayContaining(['j.net', 'k.net']));
  });

  test.each([
    ['read committed', 'Left.net', 'left.net', TWINS],
    ['read committed', 'right.net', 'Right.net', TWINS],
    ['repeatable read', 'up.net', 'Up.net', 'could not serialize'],
    ['serializable', 'Down.net', 'down.net', 'could not serialize'],
  ])('refuses the later of two open transactions in %s, with %s and %s', async (level, first, second, message) => {
    const earlier = await session(encapi.databaseUrl);
    const later = await session(encapi.databaseUrl);
    await earlier.query(`begin; ${insert(first)}`);
    await later.query(`begin isolation level ${level}; ${insert(second)}`);
    await earlier.query('commit');
    await expect(later.query('commit')).rejects.toThrow(message);
  });

  test('makes a commit wait for one that is past its check', async () => {
    const earlier = await session(encapi.databaseUrl);
    await earlier.query(`begin; ${insert('Wait.net')} set constraints all immediate`);
    const later = expect(encapi.sql(insert('wait.net'))).rejects.toThrow(TWINS);
    const waiting = "select from pg_stat_activity where datname = current_database() and wait_event = 'advisory'";
    await expect.poll(() => encapi.sql(waiting)).toHaveLength(1);
    await earlier.query('commit');
    await later;
  });

  test('lets the API create a node while an insert in psql is open', async () => {
    await (await session(encapi.databaseUrl)).query(`begin; ${insert('Open.net')}`);
    expect(await encapi.client.nodes.put('busy.net', node('busy.net'))).toMatchObject({ certname: 'busy.net' });
  });
});

describeWith(['postgres'], 'the API', () => {
  const encapi = setUpOnce(withDefinitions);
  const refusalFor = (stored) => ({
    status: 409,
    message: expect.stringContaining(`in psql: ${rename(stored, stored.toLowerCase())}`),
  });

  test.each([
    ['a plan', 'Plan.net', (certname) => encapi.client.plan('other', { nodes: [node(certname)] })],
    ['an apply', 'Apply.net', (certname) => encapi.client.apply('other', { nodes: [node(certname)] })],
    [
      'a large plan',
      'Large.net',
      (certname) => encapi.client.plan('other', { nodes: [...nodes(1000, {}, 'db'), node(certname)] }),
    ],
    ['a PUT', 'Put.net', (certname) => encapi.client.nodes.put(certname, node(certname))],
  ])('refuses %s that would create a node beside %s', async (_, stored, write) => {
    await encapi.sql(insert(stored));
    await expect(write(stored.toLowerCase())).rejects.toMatchObject(refusalFor(stored));
  });

  test.each([
    ['back.net', 'Back.net', true],
    ['again.net', 'Again.net', false],
  ])('refuses a revert that would bring back %s beside %s, with dry_run %s', async (deleted, stored, dry_run) => {
    await encapi.sql(insert(deleted));
    await encapi.client.nodes.delete(deleted);
    const deletion = await lastChangeset(encapi);
    await encapi.sql(insert(stored));
    await expect(encapi.client.revert(deletion, { dry_run })).rejects.toMatchObject(refusalFor(stored));
  });

  test('takes an apply that replaces the other spelling', async () => {
    await encapi.sql(`${insert('Own.net')} update nodes set stack = 'own' where certname = 'Own.net'`);
    await encapi.seed([node('own.net')], { allow_mass_change: true }, 'own');
    expect(await encapi.client.nodes.list({ stack: 'own' })).toMatchObject([{ certname: 'own.net' }]);
  });

  test('keeps the override of a renamed row through an apply', async () => {
    await encapi.sql(insert('Held.net'));
    await encapi.client.setEnvironment('Held.net', { environment: 'feature_x', for: '1h' });
    await encapi.sql(rename('Held.net', 'held.net'));
    await encapi.seed([node('held.net')], {}, 'held');
    expect((await encapi.lookUp('held.net')).text).toContain('environment: feature_x');
  });

  test('reverts a rename', async () => {
    await encapi.sql(insert('Renamed.net'));
    await encapi.sql(rename('Renamed.net', 'renamed.net'));
    await encapi.client.revert(await lastChangeset(encapi), { allow_mass_change: true });
    expect(await encapi.certnames()).toContain('Renamed.net');
  });
});

describeWith(['postgres'], 'a database that already has such certnames', () => {
  const PAIRS = 2000;
  const encapi = setUpOnce(async () => {
    const DATABASE_URL = await goDatabase(`
      insert into nodes (certname, role, environment, params)
        select prefix || n || '.net', 'roles::web', 'production', jsonb_build_object('spelled', prefix)
        from generate_series(1, ${PAIRS}) as n, unnest('{web,Web}'::text[]) as prefix;
      ${insert('old.net.', 'gone.net.')}`);
    return startEncapi({ DATABASE_URL });
  });

  test.each(['web', 'Web'])('serves the row that is spelled %s', async (prefix) => {
    expect((await encapi.lookUp(`${prefix}1.net`)).text).toMatch(new RegExp(`spelled: "?${prefix}`));
  });

  test('lets psql update them', async () => {
    const update = `update nodes set certname = certname, stack = 'adopted'
      where certname in ('web2.net', 'Web2.net', 'old.net.') returning certname`;
    expect(await encapi.sql(update)).toHaveLength(3);
  });

  test('lets an apply update one of a pair', async () => {
    await encapi.seed([node('web3.net', { params: { rack: 'b2' } })]);
    expect((await encapi.client.nodes.get('web3.net')).params).toEqual({ rack: 'b2' });
  });

  test('lets another node be created', async () => {
    expect(await encapi.client.nodes.put('new.net', node('new.net'))).toMatchObject({ certname: 'new.net' });
  });

  test.each([
    ['one of a pair', "'Web4.net'", TWINS],
    ['both of a pair', "'web5.net', 'Web5.net'", TWINS],
    ['a name with a trailing dot', "'gone.net.'", 'ends in a dot'],
  ])('refuses to plan a revert of the deletion of %s', async (_, certnames, message) => {
    await encapi.sql(`delete from nodes where certname in (${certnames})`);
    await expect(encapi.client.revert(await lastChangeset(encapi), { dry_run: true })).rejects.toMatchObject({
      status: 409,
      message: expect.stringContaining(message),
    });
  });

  describe('after a dump and a restore', () => {
    const ROWS = 'select certname, params from nodes order by certname';
    const copy = setUpOnce(async () => {
      const url = await createDatabase('template0');
      await restore(url, await dump(encapi.databaseUrl));
      return { url };
    });

    test('has every row', async () => {
      expect(await query(copy.url, ROWS)).toEqual(await encapi.sql(ROWS));
    });

    test('still refuses a new spelling', async () => {
      await expect(query(copy.url, insert('WEB1.net'))).rejects.toThrow(TWINS);
    });
  });
});
