import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { cobblerScripts, encOfDocuments, gate, hostsFile, importAndApply, inPuppet } from '../support/cutover.ts';
import { cli, node, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { cobblerAnswer, deadUrl, serveCobbler } from '../support/stand-ins.ts';

// In each test, real Puppet compiles every host before and after, and the gate must fail just the hosts that change.

const CLASSES = `
class roles::web($port = 80) { notify { 'web': message => $port } }
class roles::db { notify { 'db': } }
class ntp { notify { 'ntp': } }
notify { 'variables': message => [getvar('ports'), getvar('label'), getvar('acl')] }
node /^sitepp/ { include roles::db }
node default {}`;
const REPO = { 'manifests/site.pp': CLASSES };
/** A site whose script sets these variables also reads them. */
const READING_REPO = {
  'manifests/site.pp': `${CLASSES}\nnotify { 'enc': message => [defined('$enc_env'), getvar('enc_env'), $enc_role] }`,
};

const RESHAPES = ['--cobbler-script', 'reshape'];
const UNKNOWN = 'classes: {}\nparameters: {}\n';

async function cutover(documents, settings) {
  const cobbler = await serveCobbler(documents);
  const encapi = await startEncapi(settings?.(cobbler.url));
  const hosts = Object.keys(documents).map((host) => host.toLowerCase());
  return { ...cobbler, ...cobblerScripts(cobbler.url), encapi, hosts };
}

describeWith(['postgres', 'puppet', 'curl', 'pyyaml'], 'the gate and real Puppet agree', () => {
  test("on a hash's order and the types of its keys", async () => {
    const document = (acl) => `classes: [roles::web]\nenvironment: production\nparameters: {acl: ${acl}}\n`;
    const old = encOfDocuments({
      order: document('{b: 1, a: 2}'),
      key: document('{443: https}'),
      same: document('{"443": https, a: 1}'),
    });
    const encapi = await startEncapi();
    await encapi.seed([
      node('order', { params: { acl: { a: 2, b: 1 } } }),
      node('key', { params: { acl: { 443: 'https' } } }),
      node('same', { params: { acl: { 443: 'https', a: 1 } }, enc_variables: false }),
    ]);
    const agreed = async () => {
      const { changed } = await inPuppet(encapi, old.command, ['order', 'key', 'same'], REPO);
      expect((await gate(encapi, '--old-enc', old.command, '--hosts', old.hosts)).failing).toEqual(changed);
      return changed;
    };
    expect(await agreed()).toEqual(['key', 'order']);
    await importAndApply(encapi, 'enc', '--command', old.command, '--hosts', old.hosts);
    expect(await agreed()).toEqual([]);
  });

  describe('on bare strings, an empty status and upper case', () => {
    const step = inSteps(async () => {
      const { encapi, url, reshape, hosts } = await cutover({
        comma: cobblerAnswer('\n  ports: 80,443'),
        symbol: cobblerAnswer('\n  label: :web'),
        nostatus: 'classes: {roles::web: {port: 81}}\nparameters: {}\n',
        Upper: cobblerAnswer(),
        plain: cobblerAnswer("\n  ports: '80'", '{roles::web: {port: 81}}'),
        testing: cobblerAnswer().replace('production', 'testing'),
      });
      const agreed = async () => {
        const { changed } = await inPuppet(encapi, reshape, hosts, READING_REPO);
        expect((await gate(encapi, '--old-enc', reshape, '--cobbler-url', url)).failing).toEqual(changed);
        const report = await gate(encapi, '--cobbler-url', url, ...RESHAPES);
        expect(report.failing).toEqual(changed);
        return report.differences;
      };
      return { encapi, url, reshape, hosts, agreed };
    });

    step('that a plain import changes them', async ({ encapi, url, agreed }) => {
      await importAndApply(encapi, 'cobbler', '--url', url);
      expect(await agreed()).toEqual([
        'comma: parameter `ports` has another type',
        'nostatus: parameter `enc_env` is new',
        'symbol: parameter `label` has another type',
        'upper: it gets an answer for the first time',
      ]);
    });

    step('that --keep-as-read keeps them', async ({ encapi, url, agreed }) => {
      await importAndApply(encapi, 'cobbler', '--url', url, '--keep-as-read');
      expect(await agreed()).toEqual([]);
    });

    step('that an import from the ENC keeps them', async ({ encapi, reshape, hosts, agreed }) => {
      await importAndApply(encapi, 'enc', '--command', reshape, '--hosts', hostsFile(hosts));
      expect(await agreed()).toEqual([]);
    });
  });

  test('on a role that a pattern chooses, which changes $enc_role unless it is kept as read', async () => {
    const { encapi, url, reshape, hosts } = await cutover({
      a: cobblerAnswer('{}', '{ntp: {}, roles::web: {port: 1}}'),
      b: cobblerAnswer('{}', '{ntp: {}, roles::web: {}}').replace('production', 'testing'),
    });
    for (const [flags, changed] of [
      [[], ['a', 'b']],
      [['--keep-as-read'], []],
    ]) {
      await importAndApply(encapi, 'cobbler', '--url', url, '--role-pattern', 'roles::*', ...flags);
      expect((await encapi.client.nodes.get('a')).role).toBe('roles::web');
      expect((await inPuppet(encapi, reshape, hosts, READING_REPO)).changed).toEqual(changed);
      expect((await gate(encapi, '--cobbler-url', url, ...RESHAPES)).failing).toEqual(changed);
    }
  });

  describe("on the kind of Cobbler's script", () => {
    const step = inSteps(async () => {
      const { encapi, url, passthrough, reshape, hosts } = await cutover({
        testing: cobblerAnswer().replace('production', 'testing'),
        params: cobblerAnswer('{}', '{roles::web: {port: 81}}'),
        plain: cobblerAnswer(),
      });
      const agreed = async (script, enc) => {
        const report = await gate(encapi, '--cobbler-url', url, '--cobbler-script', script);
        const different = report.raw.failing.filter(({ result }) => result === 'different').map(({ host }) => host);
        expect(different).toEqual((await inPuppet(encapi, enc, hosts, REPO)).changed);
        return report.failing;
      };
      await importAndApply(encapi, 'cobbler', '--url', url);
      return { encapi, url, passthrough, reshape, agreed };
    });

    step('without which the hosts that depend on it are not proved', async ({ encapi, url }) => {
      expect((await gate(encapi, '--cobbler-url', url)).notProved).toEqual([
        "params,testing: today's answer depends on the script in front of Cobbler",
      ]);
      expect((await gate(encapi, '--cobbler-url', url, ...RESHAPES)).open).toBe(true);
    });

    step('that a passthrough script needs an import of its own kind', async ({ encapi, url, passthrough, agreed }) => {
      expect(await agreed('passthrough', passthrough)).toEqual(['params', 'plain', 'testing']);
      await importAndApply(encapi, 'cobbler', '--url', url, '--cobbler-script', 'passthrough');
      expect(await agreed('passthrough', passthrough)).toEqual([]);
    });

    step('that such an import changes hosts behind a script that reshapes', async ({ encapi, url, reshape }) => {
      const hosts = ['params', 'plain', 'testing'];
      expect((await gate(encapi, '--cobbler-url', url)).failing).toEqual(hosts);
      expect((await inPuppet(encapi, reshape, hosts, READING_REPO)).changed).toEqual(hosts);
    });
  });

  describe('on hosts that site.pp classifies', () => {
    const step = inSteps(async () => {
      const { encapi, url, reshape } = await cutover({
        'sitepp-listed': cobblerAnswer('{}', '{}'),
        a: cobblerAnswer(),
      });
      const hosts = ['a', 'sitepp-listed', 'sitepp-unknown'];
      const flags = ['--cobbler-url', url, '--hosts', hostsFile(hosts)];
      await encapi.seed([node('a')]);
      return { encapi, url, reshape, hosts, flags };
    });

    step('that they fail unless they are seeded', async ({ encapi, reshape, hosts, flags }) => {
      const { before, after, changed } = await inPuppet(encapi, reshape, hosts, READING_REPO);
      expect(before['sitepp-unknown'].classes).toContain('roles::db');
      expect(after['sitepp-unknown'].error).toContain('not known to encapi');
      expect(await gate(encapi, ...flags)).toMatchObject({
        broken: [],
        differences: [`${changed}: compiles today, will fail`],
      });
    });

    step('of which the verdict says that unlisted ones are not checked', async ({ encapi, url }) => {
      expect((await gate(encapi, '--cobbler-url', url)).verdict).toMatch(
        /Not checked: hosts that run Puppet and are on no/,
      );
    });

    step(
      'that they do not change once they are seeded without a role',
      async ({ encapi, url, reshape, hosts, flags }) => {
        await importAndApply(encapi, 'cobbler', '--url', url, '--hosts', hostsFile(hosts));
        expect((await encapi.client.nodes.list()).map(({ role }) => role)).toEqual(['roles::web', '', '']);
        expect((await inPuppet(encapi, reshape, hosts, READING_REPO)).changed).toEqual([]);
        expect((await gate(encapi, ...flags)).open).toBe(true);
      },
    );
  });

  test.each([
    ['reshape', READING_REPO],
    ['passthrough', REPO],
  ])(
    'that the fallback serves hosts unchanged without seeding them, behind a script of the kind %s',
    async (script, repo) => {
      const { encapi, url, hosts, ...scripts } = await cutover(
        {
          'sitepp-listed': cobblerAnswer('{}', '{}'),
          'sitepp-unknown': UNKNOWN,
          values: cobblerAnswer('\n  ports: 80,443', '{ntp: {}, roles::web: {port: 81}}').replace(
            'production',
            'testing',
          ),
        },
        (cobbler) => ({ ENCAPI_FALLBACK_URL: cobbler, ENCAPI_FALLBACK_SCRIPT: script }),
      );
      const { changed, after } = await inPuppet(encapi, scripts[script], hosts, repo);
      expect([changed, after['sitepp-unknown'].error]).toEqual([[], undefined]);
      const report = await gate(encapi, '--old-enc', scripts[script], '--cobbler-url', url);
      expect(report).toMatchObject({ problems: [], failing: hosts });
    },
  );

  describe('on the settings of the new ENC', () => {
    const step = inSteps(async () => {
      const old = encOfDocuments({ a: 'classes: {roles::web: {port: 81}}\nenvironment: production\n' });
      const encapi = await startEncapi();
      await encapi.seed([
        node('a', { classes: { 'roles::web': { port: 81 } }, send_class_params: false, enc_variables: false }),
      ]);
      const shell = { ...encapi.env, ENCAPI_CLASS_PARAMS: 'true' };
      const gateWith = (next, env) =>
        gate(
          { cli: (...args) => cli(args, { env }) },
          '--old-enc',
          old.command,
          '--hosts',
          old.hosts,
          '--new-enc',
          next,
        );
      return { old, encapi, shell, gateWith };
    });

    step("that the compiler's count, whatever the operator's shell has", async ({ old, encapi, shell, gateWith }) => {
      for (const [settings, changed] of [
        [`ENCAPI_URL=${await deadUrl()}\nENCAPI_CLASS_PARAMS=true`, ['a']],
        [`ENCAPI_URL=${encapi.url}`, ['a']],
        [`ENCAPI_URL=${encapi.url}\nENCAPI_CLASS_PARAMS=true`, []],
      ]) {
        const ENCAPI_CONFIG = scratchFile('enc.conf', settings);
        const wrapper = scratchFile('enc', `#!/bin/sh\nENCAPI_CONFIG=${ENCAPI_CONFIG} exec ${ENCAPI_ENC} "$@"\n`);
        expect((await inPuppet(encapi, old.command, ['a'], REPO, { env: { ENCAPI_CONFIG } })).changed).toEqual(changed);
        for (const report of [
          await gateWith(ENCAPI_ENC, { ...shell, ENCAPI_CONFIG }),
          await gateWith(wrapper, shell),
        ]) {
          expect(report.failing).toEqual(changed);
          expect(report.notProved).toEqual([]);
        }
      }
    });

    step('that a host is not proved if they came from the shell', async ({ shell, gateWith }) => {
      const other = scratchFile(
        'enc',
        '#!/bin/sh\nexec curl -sf "${ENCAPI_URL:?}/api/v1/nodes/$1/enc?class_params=true"\n',
      );
      for (const next of [ENCAPI_ENC, other]) {
        expect((await gateWith(next, shell)).notProved).toEqual([
          "a: the new ENC works only with this shell's settings",
        ]);
      }
    });
  });

  test('on a host that is deleted from the source after the import', async () => {
    const { encapi, url, reshape, hosts, answers } = await cutover({ a: cobblerAnswer(), gone: cobblerAnswer() });
    await importAndApply(encapi, 'cobbler', '--url', url);
    answers.delete('gone');
    expect((await inPuppet(encapi, reshape, hosts, REPO)).changed).toEqual(['gone']);
    const failing = encOfDocuments({ a: 'classes: [roles::web]\nenvironment: production\n' });
    for (const flags of [
      ['--cobbler-url', url],
      ['--old-enc', reshape, '--hosts', hostsFile(['a'])],
      ['--old-enc', failing.command, '--hosts', failing.hosts],
    ]) {
      expect((await gate(encapi, ...flags)).differences).toEqual(['gone: seeded, but no longer in the source']);
    }
  });

  test('that a host which is waived for the order of its classes must keep its environment', async () => {
    const old = encOfDocuments({ a: 'classes: [ntp, roles::web]\nenvironment: production\n' });
    const encapi = await startEncapi();
    const seed = (fields) =>
      encapi.seed([node('a', { classes: { ntp: {} }, enc_variables: false, ...fields })], { allow_mass_change: true });
    const written = join(scratch(), 'waivers.yaml');
    const flags = ['--old-enc', old.command, '--hosts', old.hosts];
    await seed();
    expect((await gate(encapi, ...flags, '--write-waivers', written)).open).toBe(false);
    expect(readFileSync(written, 'utf8')).toMatch(
      /^- host: a\n {2}cause: "the classes are in another order"\n {2}from: \["ntp", "roles::web"\]\n {2}to: \["roles::web", "ntp"\]\n {2}reason: /,
    );
    expect((await gate(encapi, ...flags, '--waivers', written)).open).toBe(true);
    const accepted = (await inPuppet(encapi, old.command, ['a'], REPO)).after;

    await seed({ environment: 'staging' });
    expect((await inPuppet(encapi, old.command, ['a'], REPO)).after).not.toEqual(accepted);
    expect((await gate(encapi, ...flags, '--waivers', written)).differences).toEqual([
      'a: the environment is `staging` instead of `production`',
    ]);
    const released = scratchFile('w.yaml', '- {host: a, reason: anything about it}');
    expect((await gate(encapi, ...flags, '--waivers', released)).open).toBe(true);
  });

  test("that the fields of Cobbler's record of a class are no class parameters", async () => {
    const record =
      "{class_name: '', comment: '', ctime: 1.5, is_definition: false, owners: <<inherit>>, params: {}, uid: a1}";
    const { encapi, url, reshape, hosts } = await cutover({ a: cobblerAnswer('{}', `{roles::web: ${record}}`) });
    const env = { ...encapi.env, ENCAPI_CLASS_PARAMS: 'true' };
    for (const flags of [['--cobbler-script', 'passthrough'], [], ['--keep-as-read']]) {
      const { stdout, stderr } = await importAndApply(encapi, 'cobbler', '--url', url, ...flags);
      expect(stdout + stderr).not.toMatch(/uid|inherit|ENCAPI_CLASS_PARAMS/);
      if (flags.includes('passthrough')) continue;
      expect((await inPuppet(encapi, reshape, hosts, READING_REPO, { env })).changed).toEqual([]);
      expect(await gate(encapi, '--cobbler-url', url)).toMatchObject({ open: true, notes: [] });
    }
    expect((await gate(encapi, '--cobbler-url', url, '--cobbler-script', 'passthrough')).verdict).toContain(
      'has no parameter named',
    );
  });
});
