import { describe, expect, test } from 'vitest';
import { connect } from '../../api/store/connection.ts';
import { factsTransaction, pruneFacts } from '../../api/store/facts.ts';
import { run } from '../../scripts/sandbox.ts';
import { createDatabase, dump } from '../support/database.ts';
import { node, startEncapi } from '../support/encapi.ts';
import { EL9, know, os, runOf, WEB } from '../support/facts.ts';
import { scratch } from '../support/files.ts';
import { answerOf, share } from '../support/groups.ts';
import { atEnd, inSteps } from '../support/lifetime.ts';
import { describeWith, postgresProgram } from '../support/programs.ts';
import { proxyTo } from '../support/proxy.ts';

const PATIENT = { timeout: 30_000 };
const classesOf = async (...run) => (await runOf(...run)).answer.classes;

async function site(groups, env) {
  const encapi = await startEncapi(env);
  await share(encapi, groups);
  await encapi.seed([node('a.net'), node('b.net')]);
  return encapi;
}

describeWith(['postgres'], 'a lookup', () => {
  describe('under a rule on facts', () => {
    const step = inSteps(async () => ({ encapi: await site([EL9]) }));

    step('fails without facts, in either form', async ({ encapi }) => {
      const replies = [await encapi.lookUp('a.net'), await encapi.get('/cblr/svc/op/puppet/hostname/a.net')];
      expect(replies.map(({ status, json }) => [status, json.code])).toEqual(Array(2).fill([409, 'facts_unknown']));
      expect(replies[0].json.error).toContain(
        'group el9 reads facts.os.family, facts.os.release.major, which are not known',
      );
    });

    step('is asked for the paths that it left out', async ({ encapi }) => {
      expect((await runOf(encapi, 'a.net', { facts: { 'os.family': 'RedHat' } })).status).toBe(428);
      expect(await encapi.client.factPaths()).toEqual({
        facts: { 'os.family': ['os', 'family'], 'os.release.major': ['os', 'release', 'major'] },
        trusted: {},
      });
    });

    step('follows each change of a fact at once', async ({ encapi }) => {
      const answers = [];
      for (const major of [9, 9, 8, 8, 10])
        answers.push(await classesOf(encapi, 'a.net', { facts: os('RedHat', major) }));
      expect(answers.map((classes) => classes.includes('profiles::dnf'))).toEqual([true, true, false, false, true]);
    });

    step('uses the last known facts if it brings none', async ({ encapi }) => {
      expect((await answerOf(encapi, 'a.net')).classes).toContain('profiles::dnf');
      expect(await classesOf(encapi, 'a.net', { trusted: {} })).toContain('profiles::dnf');
    });

    step('leaves them as they are if it is a probe', async ({ encapi }) => {
      const probe = { headers: { 'encapi-probe': '1' } };
      expect(await classesOf(encapi, 'a.net', { facts: os('Debian', 12) }, probe)).not.toContain('profiles::dnf');
      expect((await answerOf(encapi, 'a.net')).classes).toContain('profiles::dnf');
    });

    step('keeps no path that no rule reads, and says so', async ({ encapi }) => {
      const { headers } = await runOf(encapi, 'b.net', { facts: { ...os('Debian', 12), uptime: 7 } });
      expect(headers.get('encapi-unread-facts')).toBe('1');
      await expect
        .poll(() => encapi.sql("select path from audit.facts where certname = 'b.net' order by path"), PATIENT)
        .toEqual([{ path: 'facts.os.family' }, { path: 'facts.os.release.major' }]);
    });

    step('stores text that Postgres cannot hold', async ({ encapi }) => {
      await runOf(encapi, 'b.net', { facts: os('a\0\ud800', 12) });
      await expect
        .poll(
          () => encapi.sql("select value from audit.facts where certname = 'b.net' and path = 'facts.os.family'"),
          PATIENT,
        )
        .toEqual([{ value: 'a\ufffd\ufffd' }]);
    });

    step('gives another replica the last known facts', async ({ encapi }) => {
      const other = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
      expect((await answerOf(other, 'a.net')).classes).toContain('profiles::dnf');
      await runOf(encapi, 'a.net', { facts: os('RedHat', 8) });
      await expect.poll(async () => (await answerOf(other, 'a.net')).classes, PATIENT).not.toContain('profiles::dnf');
      // Each replica has now seen a request of the host, and must not take its own for the latest.
      await runOf(other, 'a.net', { facts: os('RedHat', 9) });
      await expect.poll(async () => (await answerOf(encapi, 'a.net')).classes, PATIENT).toContain('profiles::dnf');
      expect(await classesOf(encapi, 'a.net', { facts: os('RedHat', 8) })).not.toContain('profiles::dnf');
      await expect.poll(async () => (await answerOf(other, 'a.net')).classes, PATIENT).not.toContain('profiles::dnf');
    });

    step('is asked again when a rule starts to read another path', async ({ encapi }) => {
      await share(encapi, [EL9, { name: 'vm', match: { facts: { virtual: 'kvm' } }, params: { vm: true } }]);
      expect((await runOf(encapi, 'a.net', { facts: os('RedHat', 8) })).status).toBe(428);
    });

    step('is refused past the size limit', async ({ encapi }) => {
      expect((await runOf(encapi, 'a.net', { facts: os('x'.repeat(17_000), 9) })).status).toBe(413);
    });

    step('writes no history', async ({ encapi }) => {
      expect(
        await encapi.sql(
          "select distinct kind from audit.changes where kind not in ('node', 'role', 'status', 'group')",
        ),
      ).toEqual([]);
    });
  });

  test('may bring facts only with the scope compiler or full', async () => {
    const encapi = await site([]);
    const statuses = [(await runOf(encapi, 'a.net', { facts: {}, trusted: {} }, { token: null })).status];
    for (const [index, scope] of ['read', 'stack:default', 'compiler', 'full'].entries()) {
      const { token } = await encapi.client.createToken({ name: `token${index}`, scope });
      statuses.push((await runOf(encapi, 'a.net', { facts: {}, trusted: {} }, { token })).status);
    }
    expect(statuses).toEqual([401, 403, 403, 200, 200]);
  });

  test('with the token of a compiler follows facts that change back and forth', async () => {
    const encapi = await site([EL9]);
    const { token } = await encapi.client.createToken({ name: 'compiler', scope: 'compiler' });
    const majors = [9, 9, 8, 9, 9, 8, 8];
    const answers = [];
    for (const major of majors)
      answers.push(await classesOf(encapi, 'a.net', { facts: os('RedHat', major) }, { token }));
    expect(answers.map((classes) => classes.includes('profiles::dnf'))).toEqual(majors.map((major) => major === 9));
  });

  test('needs no facts where no rule could change the answer', async () => {
    const encapi = await startEncapi();
    await share(encapi, [
      { ...EL9, match: { ...EL9.match, role: 'roles::db' } },
      { name: 'zone', match: { facts: { zone: 'a' } }, params: { zone: 'a' } },
    ]);
    await encapi.seed([node('a.net', { params: { zone: 'own' } })]);
    expect((await answerOf(encapi, 'a.net')).parameters.zone).toBe('own');
  });

  test('fails on a tie that only its facts reveal, and names both groups', async () => {
    const zone = (name) => ({ name, match: { facts: { site: { regex: name } } }, params: { zone: name } });
    const encapi = await site([zone('north'), zone('east')]);
    expect((await runOf(encapi, 'a.net', { facts: { site: 'north' } })).answer.parameters.zone).toBe('north');
    const replies = [await runOf(encapi, 'a.net', { facts: { site: 'northeast' } }), await encapi.lookUp('a.net')];
    for (const { status, json } of replies)
      expect([status, json.error]).toEqual([409, expect.stringContaining('group east and group north')]);
  });

  test('fails only where it depends on a condition that psql has stored, and that is not valid', async () => {
    const encapi = await site([]);
    await encapi.sql(`insert into encapi_internal.groups (name, match, params)
      values ('edited', '{"certname": "a.net", "not": {"facts": {"x": {"regex": "("}}}}', '{"a": 1}')`);
    await expect
      .poll(async () => (await encapi.lookUp('a.net')).json?.error, PATIENT)
      .toContain('group edited has a condition on facts that is not valid');
    const other = await encapi.lookUp('b.net');
    expect([other.status, other.headers.has('age')]).toEqual([200, false]);
    expect(JSON.stringify(await encapi.client.nonconforming())).toContain('syntax of RE2');
  });

  describe('of a host that is not listed', () => {
    const step = inSteps(async () => ({ encapi: await site([WEB]) }));
    const role = (value) => ({ facts: {}, trusted: { 'extensions.pp_role': value } });

    step('is admitted by its extension', async ({ encapi }) => {
      const { answer, headers } = await runOf(encapi, 'i-1.net', role('web'));
      expect([answer.classes, headers.get('encapi-group')]).toEqual([['roles::web'], 'web']);
    });

    step('gets 404 with another extension, or with a fact of that name', async ({ encapi }) => {
      const forged = { facts: { 'trusted.extensions.pp_role': 'web' }, trusted: { 'extensions.pp_role': null } };
      expect([
        (await runOf(encapi, 'i-2.net', role('db'))).status,
        (await runOf(encapi, 'i-3.net', forged)).status,
      ]).toEqual([404, 404]);
    });

    step('gets no 404 while its extension is not known', async ({ encapi }) => {
      expect((await encapi.lookUp('i-4.net')).json.code).toBe('facts_unknown');
    });

    step('gets 404 if its name is one that checks make up', async ({ encapi }) => {
      expect((await encapi.lookUp('encapi-enc-check.invalid')).status).toBe(404);
    });

    step('is in the audit views', async ({ encapi }) => {
      await expect
        .poll(() => encapi.sql('select certname, group_name from audit.admitted_hosts'), PATIENT)
        .toEqual([{ certname: 'i-1.net', group_name: 'web' }]);
    });

    step('fails if two groups admit it differently', async ({ encapi }) => {
      const by = (regex, name) => ({
        name,
        match: { trusted: { 'extensions.pp_role': { regex } } },
        admit: { role: name },
      });
      await share(encapi, [by('web', 'a'), by('db', 'b')]);
      expect((await runOf(encapi, 'i-5.net', role('webdb'))).json.error).toContain('group a and group b');
    });
  });

  describe('while the database is away', () => {
    const step = inSteps(async () => {
      const proxy = await proxyTo(await createDatabase());
      const env = { DATABASE_URL: proxy.url, ENCAPI_DATA_DIR: scratch() };
      const encapi = await site([EL9], env);
      await know(encapi, ['a.net'], os('RedHat', 9));
      proxy.cut();
      return { encapi, env };
    });

    step('is an outage for a host whose facts are not in memory', async ({ encapi }) => {
      expect((await encapi.lookUp('b.net')).status).toBe(503);
    });

    step('is answered by the facts that it brings', async ({ encapi }) => {
      expect(await classesOf(encapi, 'b.net', { facts: os('RedHat', 9) })).toContain('profiles::dnf');
    });

    step('has the last known facts after a restart', async ({ encapi, env }) => {
      await encapi.stop();
      const restarted = await startEncapi(env);
      for (const certname of ['a.net', 'b.net'])
        expect((await answerOf(restarted, certname)).classes).toContain('profiles::dnf');
    });
  });
});

describeWith(['postgres'], 'the last known facts', () => {
  const stored = (encapi) => encapi.sql('select certname, groups from encapi_internal.memberships order by 1');

  test('that a restored backup lacks are stored again', async () => {
    const encapi = await site([EL9]);
    await know(encapi, ['a.net'], { ...os('RedHat', 8), unread: 1 }, '2026-03-01T12:00:00Z');
    const backup = await dump(encapi.databaseUrl);
    const both = ['a.net', 'b.net'].map((certname) => ({ certname, groups: ['el9'] }));
    for (const { certname } of both) await runOf(encapi, certname, { facts: os('RedHat', 9) });
    await expect.poll(() => stored(encapi), PATIENT).toEqual(both);
    await run(postgresProgram('psql'), ['-X', '-q', '-1', encapi.databaseUrl], { input: backup });
    await expect.poll(() => stored(encapi), PATIENT).toEqual(both);
    expect((await answerOf(encapi, 'a.net')).classes).toContain('profiles::dnf');
  });

  test('reach an adopted node with upper case in its certname', async () => {
    const encapi = await site([EL9]);
    await encapi.sql("update nodes set certname = 'A.net' where certname = 'a.net'");
    await encapi.seed([], {}, 'other');
    await runOf(encapi, 'a.net', { facts: os('RedHat', 9) });
    await expect.poll(() => stored(encapi), PATIENT).toContainEqual({ certname: 'A.net', groups: ['el9'] });
  });
});

describeWith(['postgres'], 'pruning', () => {
  test('forgets old values that no rule reads, and unlisted hosts beyond the bound', async () => {
    const encapi = await site([EL9]);
    await know(encapi, ['a.net', 'b.net'], { ...os('RedHat', 9), unread: 1 }, '2020-01-01T00:00:00Z');
    await encapi.sql(
      "update encapi_internal.facts set imported_at = now() - interval '2 days' where certname = 'a.net'",
    );
    await encapi.sql(`insert into encapi_internal.facts (certname, known, seen, version)
      select 'i-' || n, '{}', '{}', n from generate_series(1, 10005) as n`);
    const db = connect(encapi.databaseUrl, { size: 1, silenceMs: 60_000 });
    atEnd(() => db.destroy());
    await factsTransaction(db, (tx) => pruneFacts(tx, ['facts.os.family', 'facts.os.release.major']));
    expect(await encapi.sql('select certname, count(*)::int from audit.facts group by 1 order by 1')).toEqual([
      { certname: 'a.net', count: 2 },
      { certname: 'b.net', count: 3 },
    ]);
    expect(
      await encapi.sql("select count(*)::int, min(version)::int from encapi_internal.facts where certname like 'i-%'"),
    ).toEqual([{ count: 10_000, min: 6 }]);
  });
});
