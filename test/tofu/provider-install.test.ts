import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, symlinkSync } from 'node:fs';
import { request } from 'node:http';
import { connect } from 'node:http2';
import { join } from 'node:path';
import { connect as connectTls } from 'node:tls';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { selfSigned } from '../support/certificates.ts';
import { cli, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, succeed, which } from '../support/programs.ts';
import { block, PROGRAMS, REQUIRED, WEB, withProvider } from '../support/provider.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';
import { TOFU, tofuIn } from '../support/tofu.ts';

const NODE = block('node.web', { certname: 'web.net', ...WEB });

function forwardingTo(encapi) {
  return (incoming, response) => {
    const { pathname, search } = new URL(incoming.url, encapi.url);
    const { method, headers } = incoming;
    incoming.pipe(
      request(encapi.url + pathname + search, { method, headers }, (reply) =>
        reply.pipe(response.writeHead(reply.statusCode, reply.headers)),
      ),
    );
  };
}

describe.each(PROGRAMS)('with %s', (_name, program) => {
  describeWith([...TOFU, program, 'openssl'], 'the provider', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const folder = scratch({ 'main.tf': REQUIRED + NODE });
      const lockFile = () => readFileSync(join(folder, '.terraform.lock.hcl'), 'utf8');
      /** A new runner that has the committed lock file. Unlike the other tests, these leave the plugin's TLS on. */
      const runner = (env) => {
        rmSync(join(folder, '.terraform'), { recursive: true, force: true });
        return tofuIn(folder, { env: { ...encapi.env, TF_DISABLE_PLUGIN_TLS: '', ...env } }, program);
      };
      const settings = (method) => scratchFile('tofu.rc', `provider_installation {\n${method}\n}`);
      return { encapi, folder, lockFile, runner, settings };
    });

    step('is found with no configuration after `encapi provider install`', async ({ encapi, lockFile, runner }) => {
      const HOME = scratch();
      expect((await cli(['provider', 'install'], { env: { HOME } })).code).toBe(0);
      const state = runner({ HOME, TF_CLI_CONFIG_FILE: undefined });
      await state.init();
      await state.apply();
      await cli(['provider', 'install'], { env: { HOME } });
      await state.expectEmptyPlan();
      expect(await encapi.certnames()).toEqual(['web.net']);
      return { locked: lockFile() };
    });

    step('has one hash for Linux and macOS', async ({ folder, lockFile, locked }) => {
      const mirror = scratch();
      await cli(['provider', 'install', '--out', mirror]);
      const platforms = ['linux_amd64', 'linux_arm64', 'darwin_amd64', 'darwin_arm64'].map(
        (name) => `-platform=${name}`,
      );
      await succeed(program, ['providers', 'lock', `-fs-mirror=${mirror}`, ...platforms], { cwd: folder });
      expect([lockFile(), locked.match(/h1:/g).length]).toEqual([locked, 1]);
    });

    step(
      'runs without Node.js from a standalone mirror, with the same lock file',
      async ({ runner, settings, lockFile, locked }) => {
        const [mirror, PATH] = [scratch(), scratch()];
        symlinkSync(which('tofu'), join(PATH, 'tofu'));
        await cli(['provider', 'install', '--out', mirror]);
        const state = runner({ PATH, TF_CLI_CONFIG_FILE: settings(`filesystem_mirror { path = "${mirror}" }`) });
        await state.init();
        expect((await state.plan()).flat).toContain('the encapi provider needs Node.js');
        expect((await cli(['provider', 'install', '--out', mirror, '--standalone'])).stderr).toBe('');
        await state.expectEmptyPlan();
        expect(lockFile()).toBe(locked);
      },
    );

    step(
      'comes from the server as a network mirror, with the same lock file',
      async ({ encapi, runner, settings, lockFile, locked }) => {
        const { cert, pem } = await selfSigned();
        const url = await serveHttp(forwardingTo(encapi), pem);
        const state = runner({
          SSL_CERT_FILE: cert,
          TF_CLI_CONFIG_FILE: settings(`network_mirror { url = "${url}/providers/" }`),
        });
        await state.init();
        await state.expectEmptyPlan();
        expect(lockFile().match(/h1:[^"]+/g)).toEqual(locked.match(/h1:[^"]+/g));
      },
    );
  });
});

describeWith([...TOFU, 'openssl'], 'the provider', () => {
  test('trusts the CA that it is given, and uses a proxy only when told to', async () => {
    const encapi = await startEncapi();
    const state = await withProvider(encapi, 'tofu', NODE);
    const { cert, pem } = await selfSigned();
    const ENCAPI_URL = await serveHttp(forwardingTo(encapi), pem);
    const codes = [];
    for (const env of [
      { ENCAPI_URL },
      { ENCAPI_URL, ENCAPI_CACERT: cert },
      { ENCAPI_URL, NODE_EXTRA_CA_CERTS: cert },
      { http_proxy: await deadUrl() },
      { ENCAPI_URL: await deadUrl(), ENCAPI_PROXY: await serveHttp(forwardingTo(encapi)) },
    ])
      codes.push((await state.tofu(['plan'], env)).code);
    expect(codes).toEqual([1, 0, 0, 0, 0]);
  });

  test('answers only the program that has started it, outlasts Ctrl-C, and leaves nothing behind', async () => {
    const [caller, stranger, TMPDIR] = [await selfSigned(), await selfSigned(), scratch()];
    const provider = join(ROOT, 'dist/provider.cjs');
    expect((await run(process.execPath, [provider])).stderr).toContain('which tofu or terraform starts by itself');
    const TF_PLUGIN_MAGIC_COOKIE = 'd602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2';
    const child = spawn(process.execPath, [provider], {
      env: { TMPDIR, TF_PLUGIN_MAGIC_COOKIE, PLUGIN_CLIENT_CERT: String(caller.pem.cert) },
    });
    onTestFinished(() => child.kill('SIGKILL'));
    const path = String((await once(child.stdout, 'data'))[0]).split('|')[3];
    const call = (pem, name) =>
      new Promise((resolve) => {
        const createConnection = () => connectTls({ path, ...pem, rejectUnauthorized: false, ALPNProtocols: ['h2'] });
        const session = connect('https://localhost', { createConnection }).on('error', () => {});
        const stream = session.request({ ':method': 'POST', ':path': name }).on('error', () => {});
        stream.on('response', () => resolve('answered')).on('close', () => session.destroy() ?? resolve('closed'));
        stream.resume().end(Buffer.alloc(5));
      });
    child.kill('SIGINT');
    const schema = '/tfplugin6.Provider/GetProviderSchema';
    expect([await call(stranger.pem, schema), await call({}, schema), await call(caller.pem, schema)]).toEqual([
      'closed',
      'closed',
      'answered',
    ]);
    await Promise.all([once(child, 'exit'), call(caller.pem, '/plugin.GRPCController/Shutdown')]);
    expect([existsSync(path), readdirSync(TMPDIR)]).toEqual([false, []]);
  });
});
