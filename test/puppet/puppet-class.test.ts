import { chmodSync, existsSync, readFileSync, statSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC, ROOT, TERMINUS } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { applyManifest, moduleFiles } from '../support/puppet.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';

const COMPILER = 'compiler.example.net';
const OLD_CONF = '[master]\n# Until the cutover\nnode_terminus = exec\nexternal_nodes = /opt/bin/old-enc\n';
const { username, uid, gid } = userInfo();
/** Under root the server is another user, as on a real compiler. */
const SERVER = uid === 0 ? { user: 'nobody', group: '65534' } : { user: username, group: String(gid) };

/** A compiler's folders, and the class applied to them. */
function compiler() {
  const root = scratch({ 'puppet.conf': OLD_CONF });
  chmodSync(root, 0o755);
  const paths = { bin_dir: `${root}/opt/bin`, config_file: `${root}/etc/enc.conf`, puppet_conf: `${root}/puppet.conf` };
  const apply = (parameters, { more = '', files = moduleFiles(), args } = {}) => {
    const data = Object.entries({ ...paths, ...SERVER, owner: username, ...parameters });
    const hiera = {
      'hiera.yaml': { version: 5, hierarchy: [{ name: 'all', path: 'all.json', data_hash: 'json_data' }] },
      'data/all.json': Object.fromEntries(data.map(([name, value]) => [`encapi::${name}`, value])),
    };
    return applyManifest(`include encapi\n${more}`, { ...files, ...hiera }, { args });
  };
  const enc = (...args) => run(`${paths.bin_dir}/encapi-enc`, args, { env: { ENCAPI_CONFIG: paths.config_file } });
  return { root, ...paths, apply, enc, conf: () => readFileSync(paths.puppet_conf, 'utf8') };
}

/** Parameters that repoint to the terminus. MRI stands in for the server's JRuby, which is slow to start. */
function withTerminus({ root }) {
  return { terminus: true, repoint: true, ruby_load_path: `${root}/ruby`, server_ruby: ['ruby', `-I${root}/ruby`] };
}

async function seeded(env) {
  const encapi = await startEncapi(env);
  await encapi.seed([node(COMPILER, { classes: { ntp: { server: 'a' } } })]);
  return encapi;
}

function expectCode(result, code) {
  expect(result.code, result.output).toBe(code);
  return result.output;
}

/** `more` declares a Puppet Server that adds a line to the file `restarts` at each restart. */
function serviceOn(host) {
  const restarts = `${host.root}/restarts`;
  const more = `service { 'puppetserver': provider => base, status => '/bin/true', restart => 'echo >> ${restarts}' }`;
  return { restarts, more };
}

describeWith(['postgres', 'puppet', 'curl'], 'the class encapi', () => {
  describe('on a new compiler', () => {
    const step = inSteps(async () => {
      const encapi = await seeded({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      const host = compiler();
      const cache_dir = `${host.root}/it's $(a) \\cache`;
      const settings = { url: [await deadUrl(), encapi.url], token: TOKEN, class_params: true, cache_dir };
      const more = `file { '${host.root}/opt': ensure => directory }`;
      const output = expectCode(await host.apply(settings, { more, args: ['--show_diff'] }), 2);
      return { host, cache_dir, settings, more, output };
    });

    step('prints neither the token nor a warning', ({ output }) => {
      expect(output).not.toContain(TOKEN);
      expect(output).not.toContain('Warning');
    });

    step('installs a working encapi-enc, and nothing else', async ({ host, cache_dir }) => {
      expect(readFileSync(`${host.bin_dir}/encapi-enc`, 'utf8')).toBe(readFileSync(ENCAPI_ENC, 'utf8'));
      expect(statSync(host.config_file).mode & 0o777).toBe(0o640);
      expect([existsSync(`${host.bin_dir}/encapi-autosign`), host.conf()]).toEqual([false, OLD_CONF]);
      expect((await host.enc(COMPILER)).stdout).toContain('ntp: {"server": "a"}');
      expect(existsSync(`${cache_dir}/${COMPILER}.yaml`)).toBe(true);
    });

    step('changes nothing the second time', async ({ host, settings, more }) => {
      expectCode(await host.apply(settings, { more }), 0);
    });

    step('installs encapi-autosign on request', async ({ host, settings }) => {
      expectCode(await host.apply({ ...settings, autosign: true }), 2);
      expect([statSync(`${host.bin_dir}/encapi-autosign`).mode & 0o777, host.conf()]).toEqual([0o755, OLD_CONF]);
    });
  });

  describe('asked to repoint', () => {
    const step = inSteps(async () => {
      const encapi = await seeded();
      const host = compiler();
      const { restarts, more } = serviceOn(host);
      const settings = { url: encapi.url, repoint: true, repoint_autosign: true, service: 'puppetserver' };
      return { host, restarts, more, settings };
    });

    step('changes nothing with --noop', async ({ host, more, settings }) => {
      expectCode(await host.apply(settings, { more, args: ['--noop'] }), 0);
      expect(host.conf()).toBe(OLD_CONF);
    });

    step('points puppet.conf at encapi', async ({ host, more, settings }) => {
      expectCode(await host.apply(settings, { more }), 2);
      expectCode(await host.enc('--check', host.puppet_conf), 0);
      expect(host.conf()).toContain(`autosign = ${host.bin_dir}/encapi-autosign`);
      expect(host.conf()).toContain('# Until the cutover');
    });

    step('restarts the server only for that', async ({ host, restarts, more, settings }) => {
      expectCode(await host.apply(settings, { more }), 0);
      expectCode(await host.apply({ ...settings, timeout: 5 }, { more }), 2);
      expect(readFileSync(restarts, 'utf8')).toBe('\n');
    });

    step('keeps working settings rather than install broken ones', async ({ host, more, settings }) => {
      // Settings that do not work would leave the compiler unable to compile its own repair.
      expect(expectCode(await host.apply({ ...settings, url: await deadUrl() }, { more }), 6)).toContain(
        'cannot classify',
      );
      expectCode(await host.enc(COMPILER), 0);
    });
  });

  describe('asked to repoint to the terminus', () => {
    const step = inSteps(async () => {
      const encapi = await seeded();
      const host = compiler();
      const { restarts, more } = serviceOn(host);
      const settings = { ...withTerminus(host), url: encapi.url, token: TOKEN, service: 'puppetserver' };
      const apply = (changes, files) => host.apply({ ...settings, ...changes }, { more, files });
      const installed = () => readFileSync(`${settings.ruby_load_path}/puppet/indirector/node/encapi.rb`, 'utf8');
      return { host, apply, installed, restarted: () => readFileSync(restarts, 'utf8').length };
    });

    step('changes nothing without a credential, though reads need none', async ({ host, apply }) => {
      expect(expectCode(await apply({ token: undefined }), 6)).toContain('needs a token with the scope compiler');
      expect(host.conf()).toBe(OLD_CONF);
    });

    step("changes nothing if the folder is not on the server's load path", async ({ host, apply }) => {
      expect(expectCode(await apply({ server_ruby: ['ruby'] }), 6)).toContain('in a folder on the load path');
      expect(host.conf()).toBe(OLD_CONF);
    });

    step('installs the terminus and chooses it', async ({ host, apply, installed }) => {
      expectCode(await apply(), 2);
      expect(installed()).toBe(readFileSync(TERMINUS, 'utf8'));
      expect(expectCode(await host.enc('--check', host.puppet_conf), 0)).toContain("names encapi's terminus");
    });

    step('changes nothing the second time', async ({ apply, restarted }) => {
      expectCode(await apply(), 0);
      expect(restarted()).toBe(1);
    });

    const withEnding = (text) => {
      const files = moduleFiles();
      files['modules/encapi/lib/puppet/indirector/node/encapi.rb'] += text;
      return files;
    };

    step('keeps a working terminus rather than install a broken one', async ({ apply, installed, restarted }) => {
      expectCode(await apply({}, withEnding('end\n')), 6);
      expect([installed(), restarted()]).toEqual([readFileSync(TERMINUS, 'utf8'), 1]);
    });

    step('restarts the server for a newer terminus', async ({ apply, installed, restarted }) => {
      expectCode(await apply({}, withEnding('# Newer\n')), 2);
      expect([installed().endsWith('# Newer\n'), restarted()]).toEqual([true, 2]);
    });

    step('goes back to encapi-enc', async ({ host, apply }) => {
      expectCode(await apply({ terminus: false }), 2);
      expect(expectCode(await host.enc('--check', host.puppet_conf), 0)).toContain('points here');
    });
  });

  test('repoints only to the terminus while the facts of the compiler are needed', async () => {
    const body = '{"error":"the facts are not known","code":"facts_unknown"}';
    const url = await serveHttp((_, response) => response.writeHead(409).end(body));
    const host = compiler();
    expect(expectCode(await host.apply({ url, repoint: true }), 6)).toContain('the facts are not known');
    expectCode(await host.apply({ url, ...withTerminus(host) }), 2);
    expect(host.conf()).toContain('node_terminus = encapi');
  });

  test('does not repoint to a server that does not know the compiler', async () => {
    const { url } = await seeded();
    const host = compiler();
    const settings = { url, token: TOKEN, known_certname: 'other.example.net' };
    expectCode(await host.apply(settings), 2);
    for (const repoint of [{ repoint: true }, withTerminus(host)])
      expect(expectCode(await host.apply({ ...settings, ...repoint }), 6)).toContain('is not known to encapi');
    expect(host.conf()).toBe(OLD_CONF);
  });

  test.runIf(uid === 0)('neither repoints nor changes settings while only root can read the token', async () => {
    const { url } = await seeded();
    const host = compiler();
    const token_file = join(scratch({ token: TOKEN }), 'token');
    expect(expectCode(await host.apply({ url, token_file, repoint: true }), 6)).toContain(`cannot read ${token_file}`);
    expect(host.conf()).toBe(OLD_CONF);

    expectCode(await host.apply({ url, repoint: true }), 2);
    for (const code of [6, 4]) expectCode(await host.apply({ url, token_file, repoint: true }), code);
    expect(readFileSync(host.config_file, 'utf8')).not.toContain(token_file);
  });
});

describeWith(['postgres', 'puppet', 'curl', 'r10k', 'git'], 'a Puppetfile', () => {
  describe('that names the repository', () => {
    const step = inSteps(async () => {
      const repository = scratch();
      await succeed('cp', ['-RP', 'puppet', 'lib', 'manifests', 'metadata.json', repository], { cwd: ROOT });
      const git = (...args) =>
        succeed('git', ['-c', 'user.name=a', '-c', 'user.email=a@example.net', ...args], { cwd: repository });
      await git('init', '--initial-branch=main');
      await git('add', '.');
      await git('commit', '--message=module');
      const control = scratch({ Puppetfile: `mod 'encapi', git: 'file://${repository}', ref: 'main'\n` });
      await succeed('r10k', ['puppetfile', 'install'], { cwd: control, env: { HOME: control } });

      const encapi = await seeded();
      const host = compiler();
      const args = [`--basemodulepath=${control}/modules`];
      return { encapi, host, args };
    });

    step('installs a class that works', async ({ encapi, host, args }) => {
      expectCode(await host.apply({ url: encapi.url }, { files: {}, args }), 2);
      expectCode(await host.enc(COMPILER), 0);
    });

    step('installs functions that work', async ({ host, args }) => {
      const env = { ENCAPI_CONFIG: host.config_file };
      expect(expectCode(await applyManifest("notice(encapi::members('roles::web'))", {}, { args, env }), 0)).toContain(
        `[${COMPILER}]`,
      );
    });
  });
});

test("the module has the package's version", () => {
  const versionIn = (file) => JSON.parse(readFileSync(join(ROOT, file), 'utf8')).version;
  expect(versionIn('puppet/metadata.json')).toBe(versionIn('package.json'));
});

describeWith(['puppet', 'ruby'], "the module's requirements", () => {
  test('admit the release of Puppet or OpenVox that runs these tests', async () => {
    const { requirements } = JSON.parse(readFileSync(join(ROOT, 'puppet/metadata.json'), 'utf8'));
    // A beta counts as the release that it leads to.
    const script = `require 'puppet'; require 'semantic_puppet'
      release = SemanticPuppet::Version.parse(Puppet.version[/[\\d.]+/])
      print ARGV.any? { |range| SemanticPuppet::VersionRange.parse(range).include?(release) }`;
    const ranges = requirements.map((requirement) => requirement.version_requirement);
    expect(await succeed('ruby', ['-e', script, ...ranges])).toBe('true');
  });
});
