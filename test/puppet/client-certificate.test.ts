import { readdirSync, readFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { COMPILER, puppetSite, startSite } from '../support/https.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { codeBlocks } from '../support/manual.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { applyManifest, moduleFiles } from '../support/puppet.ts';

describeWith(['postgres', 'openssl', 'curl', 'puppet'], "with only a compiler's Puppet certificate", () => {
  const site = setUpOnce(async () => {
    const started = await startSite(await puppetSite());
    const env = {
      ENCAPI_URL: started.encapi.url,
      ENCAPI_CACERT: started.ca.bundle,
      ENCAPI_CLIENT_CERT: started.compiler.cert,
      ENCAPI_CLIENT_KEY: started.compiler.key,
    };
    return { ...started, env };
  });
  const enc = (args, more) => run(ENCAPI_ENC, args, { env: { ...site.env, ...more } });
  const check = (more) =>
    enc(
      ['--check', scratchFile('puppet.conf', `[server]\nnode_terminus = exec\nexternal_nodes = ${ENCAPI_ENC}`)],
      more,
    );

  test('encapi-enc --check passes', async () => {
    expect(await check()).toMatchObject({ code: 0, stdout: expect.stringContaining('setting ENCAPI_CLIENT_CERT=') });
  });

  test('encapi-enc --check says that a certname is not listed', async () => {
    const { cert, key } = await site.ca.issue('unlisted.example.net');
    const { stdout } = await check({ ENCAPI_CLIENT_CERT: cert, ENCAPI_CLIENT_KEY: key });
    expect(stdout).toMatch(/FAILED .*unlisted.example.net is not in ENCAPI_COMPILERS/);
  });

  test('encapi-autosign has a request signed, under the name of the compiler', async () => {
    const { stdout } = await site.plain.cli('node', 'enroll', 'a.net');
    const config = `[req]\nprompt = no\ndistinguished_name = name\nattributes = secret\n[name]\nCN = a.net
[secret]\nchallengePassword = ${stdout.match(/1\.9\.7"?: *"?(\w+)/)[1]}\n`;
    const options = ['-config', scratchFile('req.cnf', config), '-key', site.server.key];
    const input = await succeed('openssl', ['req', '-new', ...options]);
    await succeed(join(ROOT, 'puppet/encapi-autosign'), ['a.net'], { env: site.env, input });
    const latest = await site.plain.sql('select actor, via from audit.changesets order by changeset desc limit 1');
    expect(latest).toEqual([{ actor: COMPILER, via: 'certificate' }]);
  });

  test('encapi::members lists a role', async () => {
    const manifest = `notice("peers: \${encapi::members('roles::web')}")`;
    expect((await applyManifest(manifest, moduleFiles(), { env: site.env })).output).toContain('peers: [a.net]');
  });

  test("the manual's image for openvox-operator classifies a node", async () => {
    const block = (text) => codeBlocks('docs/kubernetes.md').find((each) => each.text.includes(text)).text;
    const pod = scratch({
      'etc/puppetlabs/puppet/ssl/certs/ca.pem': readFileSync(site.ca.bundle),
      'etc/puppetlabs/puppet/ssl/certs/puppet.pem': readFileSync(site.compiler.cert),
      'etc/puppetlabs/puppet/ssl/private_keys/puppet.pem': readFileSync(site.compiler.key),
    });
    const sources = {
      'puppet/encapi-enc': readFileSync(ENCAPI_ENC),
      'enc.conf': block('ENCAPI_CLIENT_KEY=').replaceAll('=/', `=${pod}/`),
    };
    for (const [, source, target] of block('FROM ').matchAll(/^COPY (?:--\S+ )?(\S+) (\S+)$/gm))
      writeFiles(pod, { [target]: sources[source] });
    const { external_nodes } = load(block('extraConfig')).spec.puppet.extraConfig.server;
    const env = { ENCAPI_URL: site.encapi.url, ENCAPI_CONFIG: `${pod}/etc/encapi/enc.conf` };
    expect(await succeed(pod + external_nodes, ['a.net'], { env })).toBe((await site.plain.lookUp('a.net')).text);
    expect(readdirSync(`${pod}/opt/puppetlabs/puppet/cache/encapi`)).toEqual(['a.net.yaml']);
  });

  test('the class encapi repoints the compiler', async () => {
    const root = scratch({ 'puppet.conf': '' });
    const { username, gid } = userInfo();
    const manifest = `class { 'encapi':
      url => '${site.encapi.url}', cacert => '${site.ca.bundle}', puppet_certificate => true, ssldir => '${site.ca.ssldir}',
      repoint => true, known_certname => 'a.net', user => '${username}', owner => '${username}', group => '${gid}',
      bin_dir => '${root}/bin', config_file => '${root}/enc.conf', puppet_conf => '${root}/puppet.conf',
    }`;
    const { code, output } = await applyManifest(manifest, moduleFiles(), { certname: COMPILER });
    expect(code, output).toBe(2);
    expect(readFileSync(`${root}/puppet.conf`, 'utf8')).toContain(`external_nodes = ${root}/bin/encapi-enc`);
  });
});
