import { hostname } from 'node:os';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { follow, textOf } from '../support/browser.ts';
import { encOfDocuments, gate, hostsFile } from '../support/cutover.ts';
import { COMPILER, node, startEncapi } from '../support/encapi.ts';
import { scratchFile, writeFiles } from '../support/files.ts';
import { share } from '../support/groups.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, puppetDbHandler, serveHttp } from '../support/stand-ins.ts';
import { beforeRepointing, compilerAsks, cutover, everyNodeAsks, HOSTS, pass } from '../support/watched-cutover.ts';

const BURST = { name: 'burst', match: { certname: 'wrk*' }, admit: { role: 'roles::web', environment: 'production' } };
const SAME = cobblerAnswer('{enc_env: production, enc_role: [roles::web]}');
const SAME_ANSWERS = Object.fromEntries(HOSTS.map(({ certname }) => [certname, SAME]));
const JUST_BEGUN = 'Lookups have been watched for less than a minute, not yet for a day';

function containing(...texts) {
  return texts.map((text) => expect.stringContaining(text));
}

describeWith(['postgres', 'chromium', 'curl'], 'a compiler', () => {
  test('is not what a custom fact, curl or a person at a terminal is taken for', async () => {
    const { encapi, certnames, compare, unmet } = await beforeRepointing();
    const others = await startEncapi({ DATABASE_URL: encapi.databaseUrl });
    await others.get(`/cblr/svc/op/puppet/hostname/${certnames[0]}`);
    await run('curl', ['-sf', `${others.url}/api/v1/nodes/${certnames[1]}/enc`]);
    await run('script', ['-qec', `${ENCAPI_ENC} ${certnames[2]} </dev/null >/dev/null 2>&1`, '/dev/null'], {
      env: others.env,
    });
    await others.stop();
    await pass(encapi, '25 hours', { stillAsking: true });
    await compare();
    expect(await encapi.sql('select from audit.quiet_nodes')).toEqual([]);
    expect(await unmet()).toEqual(
      containing('No compiler has asked in the last day', '3 nodes have not asked through a compiler'),
    );
  });

  test('is recorded under its host name, also just after a custom fact has asked', async () => {
    const { encapi, certnames, page } = await beforeRepointing();
    await encapi.get(`/cblr/svc/op/puppet/hostname/${certnames[0]}`);
    await expect.poll(() => encapi.sql('select from audit.quiet_nodes')).toHaveLength(2);
    await run('setsid', ['--wait', ENCAPI_ENC, certnames[0]], { env: encapi.env });
    const name = hostname().toLowerCase();
    await expect
      .poll(() => encapi.sql('select certname, compiler from audit.last_seen where compiler is not null'))
      .toEqual([{ certname: certnames[0], compiler: name }]);
    expect(await textOf(page, `/ui/nodes/${certnames[0]}`)).toMatch(new RegExp(`Last compiler ${name}`, 'i'));
    expect(await textOf(page, '/ui/compilers')).toMatch(new RegExp(`${name} 20.* just now 1$`));
    expect(await follow(page, /^1$/)).toContain(certnames[0]);
  });

  test.each([
    ['no token', null, 3],
    ['a full token', undefined, 0],
  ])('does not count while it compiles for a gate with %s', async (_, token, recorded) => {
    const { encapi } = await beforeRepointing();
    expect((await encapi.request('POST', '/api/v1/gate-runs', undefined, { token })).status).toBe(204);
    await everyNodeAsks(encapi);
    expect(await encapi.sql('select from audit.compilers')).toEqual([]);
    expect(
      await encapi.sql('select count(last_asked)::int as asked, count(compiler)::int from audit.last_seen'),
    ).toEqual([{ asked: recorded, count: 0 }]);
  });

  test('that PuppetDB shows to compile without encapi holds up the Yes', async () => {
    const { encapi, cobbler, certnames, unmet, compare: compareWithoutPuppetDb } = await cutover();
    await pass(encapi, '40 minutes', { stillAsking: false });
    const compiled = (certname, producer, minutesAgo) => ({
      certname,
      producer,
      catalog_environment: 'production',
      producer_timestamp: new Date(Date.now() - minutesAgo * 60_000).toISOString(),
    });
    const known = certnames.map((certname) => compiled(certname, COMPILER, 39));
    const puppetDb = await serveHttp(puppetDbHandler(known));
    const compare = () => gate(encapi, '--cobbler-url', cobbler.url, '--puppetdb-url', puppetDb);
    await compare();
    expect(await unmet()).toEqual([]);

    known[1] = compiled(certnames[1], 'forgotten.example.net', 9);
    expect((await compare()).open).toBe(true);
    await compareWithoutPuppetDb();
    expect(await unmet()).toEqual([
      expect.stringMatching(/1 compiler that does not ask encapi: forgotten.example.net One compiled for web1/),
    ]);
    await everyNodeAsks(encapi);
    await compare();
    expect(await unmet()).toEqual([]);
  });
});

describeWith(['postgres', 'chromium'], 'the watched day', () => {
  describe('of one estate', () => {
    const step = inSteps(() => cutover({ watched: '5 minutes' }));

    step('must be over', async ({ unmet }) => {
      expect(await unmet()).toEqual([
        expect.stringMatching(/^Lookups have been watched for 5 min, not yet for a day .* Wait until 20/),
      ]);
    });

    step('needs a gate after it, which sees what has changed in the old classifier', async (estate) => {
      const { encapi, cobbler, certnames, compare, unmet } = estate;
      await pass(encapi, '1 day', { stillAsking: true });
      expect(await unmet()).toEqual(containing('A day has been watched, but no gate has run since'));
      cobbler.answers.set(certnames[0], cobblerAnswer('{tree: x}'));
      await compare();
      expect(await unmet()).toEqual(containing('was closed'));
      cobbler.answers.set(certnames[0], cobblerAnswer());
      await compare();
      expect(await unmet()).toEqual([]);
    });

    step('starts with the first lookup of a node that was seeded late', async ({ encapi, cobbler, compare, unmet }) => {
      cobbler.answers.set('late.net', cobblerAnswer());
      await encapi.seed([node('late.net')], {}, 'late');
      await compare();
      await compilerAsks(encapi, ['late.net']);
      expect(await unmet()).toEqual([
        expect.stringMatching(`${JUST_BEGUN} .* when a compiler first asked for late.net`),
      ]);
      await pass(encapi, '25 hours', { stillAsking: true });
    });

    step('goes on when a node that the old classifier does not know first asks', async ({ encapi, compare, unmet }) => {
      await encapi.seed([node('new.net')], {}, 'new');
      await compilerAsks(encapi, ['new.net']);
      const waivers = scratchFile('waivers.yaml', '- {host: new.net, reason: built after the cutover}');
      expect((await compare('--waivers', waivers)).new_nodes).toEqual(['new.net']);
      expect(await unmet()).toEqual([]);
    });

    step('starts when another compiler begins to ask for the same nodes', async ({ encapi, certnames, unmet }) => {
      await compilerAsks(encapi, certnames, 'compiler2.example.net');
      expect(await unmet()).toEqual([
        expect.stringMatching(`${JUST_BEGUN} .* when compiler2.example.net began to ask`),
      ]);
    });
  });

  test('is held up by a compiler that stops asking, and then needs another gate', async () => {
    const { encapi, certnames, compare, unmet } = await beforeRepointing();
    await compilerAsks(encapi, certnames, 'compiler2.example.net');
    await everyNodeAsks(encapi);
    await pass(encapi, '3 days', { stillAsking: true });
    await compare();
    expect(await unmet()).toEqual([]);
    const silence = async (span) => {
      await pass(encapi, span, { stillAsking: true });
      await encapi.sql(`update encapi_internal.compilers set last_at = last_at - interval '${span}' where name ~ '2'`);
    };
    await silence('2 hours');
    expect(await unmet()).toEqual(containing('1 compiler has stopped asking: compiler2', 'watched for 2 h'));
    await silence('23 hours');
    expect(await unmet()).toEqual(containing('no gate has run since'));
    await compare();
    expect(await unmet()).toEqual([]);
  });

  test('starts again when a silent compiler comes back, and does not get used to that pause', async () => {
    const { encapi, compare, unmet } = await cutover();
    await pass(encapi, '5 hours', { stillAsking: false });
    await everyNodeAsks(encapi);
    expect(await unmet()).toEqual(containing(JUST_BEGUN));
    await pass(encapi, '25 hours', { stillAsking: true });
    await compare();
    expect(await unmet()).toEqual([]);
    await pass(encapi, '2 hours', { stillAsking: false });
    expect(await unmet()).toEqual(containing('1 compiler has stopped asking', 'watched for 2 h'));
  });

  test('goes on through a long gate on Puppet Servers', async () => {
    const { encapi, compare, unmet } = await cutover();
    await encapi.client.announceGateRun();
    await pass(encapi, '3 hours', { stillAsking: false });
    await encapi.sql("update encapi_internal.periods set until = now() - interval '1 minute'");
    await compare();
    await everyNodeAsks(encapi);
    expect(await unmet()).toEqual([]);
  });

  test('goes on for a new node to which the old ENC gives its default', async () => {
    const { encapi, list, unmet } = await cutover();
    const old = encOfDocuments({ ...SAME_ANSWERS, default: 'classes: [base]' });
    writeFiles(old.folder, { enc: '#!/bin/sh\ncd "$(dirname "$0")"\ncat "$1" 2>/dev/null || cat default\n' });
    await encapi.seed([node('new.net')], {}, 'new');
    await compilerAsks(encapi, ['new.net']);
    const waivers = scratchFile(
      'waivers.yaml',
      '[{host: new.net, reason: new}, {host: "*.invalid", reason: no default}]',
    );
    await gate(encapi, '--old-enc', old.command, '--hosts', list, '--waivers', waivers);
    expect(await unmet()).toEqual([]);
  });

  test('does not end in a Yes after a rollback, and starts anew with the next try', async () => {
    const { encapi, page, compare, unmet } = await cutover({ watched: '2 hours' });
    await pass(encapi, '23 hours', { stillAsking: false });
    await compare();
    expect(await unmet()).toEqual(containing('1 compiler has stopped asking', 'not yet for a day'));
    await pass(encapi, '30 days', { stillAsking: false });
    expect(await unmet()).toEqual(containing('No compiler has asked in the last day', '3 nodes have not asked'));
    expect(await follow(page, /3 nodes have not asked/)).toContain('1 to 3 of 3');
    await everyNodeAsks(encapi);
    expect(await unmet('/ui/cutover')).toEqual(containing(JUST_BEGUN));
  });

  test('ends in a Yes at a site whose agents all run in one nightly window', async () => {
    const { encapi, page, compare } = await beforeRepointing();
    await everyNodeAsks(encapi);
    for (const pause of ['23 hours 50 minutes', '24 hours 20 minutes']) {
      await pass(encapi, pause, { stillAsking: false });
      await everyNodeAsks(encapi);
      await compilerAsks(encapi, [HOSTS[0].certname]);
    }
    await pass(encapi, '9 hours', { stillAsking: false });
    await compare();
    expect(await textOf(page, '/ui')).toMatch(/switched off\? Yes Once.*1 compiler asks encapi: compiler1.example.net/);
  });
});

describeWith(['postgres', 'chromium'], 'an admitted host', () => {
  test("on the gate's lists holds up the Yes until a compiler has asked for it", async () => {
    const { encapi, cobbler, page, compare, unmet } = await cutover();
    await share(encapi, [BURST]);
    cobbler.answers.set('wrk1', cobblerAnswer());
    await compare();
    expect(await unmet()).toEqual(containing('1 admitted host has never asked through a compiler'));
    expect(await follow(page, /1 admitted host/)).toContain('wrk1');
    await compilerAsks(encapi, ['wrk1']);
    expect(await unmet()).toEqual([]);
  });

  test('that has asked is compared although no list names it', async () => {
    const encapi = await startEncapi();
    await encapi.seed(HOSTS);
    await share(encapi, [BURST]);
    const certnames = HOSTS.map(({ certname }) => certname);
    const old = encOfDocuments({
      ...SAME_ANSWERS,
      wrk2: SAME,
      wrk1: 'classes: [roles::db]',
    });
    await compilerAsks(encapi, ['wrk1', 'wrk2', 'wrk3']);
    const report = await gate(encapi, '--old-enc', old.command, '--hosts', hostsFile(certnames));
    expect(report.failing).toEqual(['wrk1', 'wrk3']);
  });

  test('that first asks after the gate holds up the Yes, unless its name is waived', async () => {
    const { encapi, page, compare, unmet } = await cutover();
    await share(encapi, [BURST]);
    await compare();
    await compilerAsks(encapi, ['wrk1']);
    expect(await unmet()).toEqual(containing('did not see 1 host that a group has admitted since: wrk1'));
    await compare('--waivers', scratchFile('waivers.yaml', '- {host: "wrk*", reason: autoscaled}'));
    await compilerAsks(encapi, ['wrk2']);
    expect(await textOf(page, '/ui')).toContain('Yes, with waivers 2 hosts pass only by a waiver');
  });

  test('is never a pasted name with a port or a trailing dot', async () => {
    const { encapi, page } = await beforeRepointing();
    await share(encapi, [{ ...BURST, match: { certname: '*' } }]);
    for (const pasted of ['web0.example.net:9100', 'web0.example.net.']) {
      expect((await encapi.lookUp(pasted)).status).toBe(404);
      expect((await encapi.get(`/api/v1/nodes/${pasted}/explain`)).status).toBe(404);
    }
    await encapi.lookUp('stranger.net');
    await expect
      .poll(() => encapi.sql('select certname from encapi_internal.lookups'))
      .toEqual([{ certname: 'stranger.net' }]);
    for (const pasted of ['web0.example.net:9100', 'web0.example.net.', 'root@web0.example.net']) {
      await page.goto(`/ui/nodes/${pasted}`);
      expect(page.url()).toBe(`${encapi.url}/ui/nodes/web0.example.net`);
    }
    expect((await encapi.lookUp('00:11:22:33:44:55')).status).toBe(200);
    expect(await textOf(page, '/ui/nodes/00:11:22:33:44:55')).toContain('admits it');
  });
});

describeWith(['postgres', 'chromium'], 'an expired node for which the old classifier fails', () => {
  test('leaves the gate open, and holds up the Yes until it is waived', async () => {
    const { encapi, page, certnames, unmet } = await cutover();
    const known = [
      ...certnames.map((certname) => ({ certname })),
      { certname: 'away.net', expired: '2026-01-01T00:00:00Z' },
    ];
    const flags = [
      '--old-enc',
      encOfDocuments(SAME_ANSWERS).command,
      '--puppetdb-url',
      await serveHttp(puppetDbHandler(known)),
    ];
    expect(await gate(encapi, ...flags)).toMatchObject({ open: true, notes: containing('(away.net)') });
    expect(await unmet()).toEqual(containing('could not check 1 name'));
    await gate(encapi, ...flags, '--waivers', scratchFile('waivers.yaml', '- {host: away.net, reason: gone}'));
    expect(await textOf(page, '/ui')).toContain('1 host passes only by a waiver, and the gate could not prove it');
  });
});
