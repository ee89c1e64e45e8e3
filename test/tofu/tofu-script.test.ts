import { symlinkSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { SCRIPT } from '../../cdktf/files.ts';
import { run } from '../../scripts/sandbox.ts';
import { selfSigned } from '../support/certificates.ts';
import { startEncapi, TOKEN } from '../support/encapi.ts';
import { estateCall, withEstate } from '../support/estate.ts';
import { scratch } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith, which } from '../support/programs.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';
import { TOFU } from '../support/tofu.ts';

const ONE_NODE = estateCall({ stack: 'vm', nodes: { 'a.net': { role: 'roles::web', environment: 'production' } } });

function basis(env, stack = 'vm') {
  return run('sh', [SCRIPT, 'basis', stack], { env });
}

function codes(...envs) {
  return Promise.all(envs.map(async (env) => (await basis(env)).code));
}

describeWith([...TOFU, 'curl', 'openssl'], 'the script of a stack', () => {
  test.each(['sh', 'bash'])('commits any message and destroys with only %s and curl', async (shell) => {
    const encapi = await startEncapi();
    const PATH = scratch();
    for (const [name, program] of Object.entries({ sh: shell, curl: 'curl', tofu: 'tofu' }))
      symlinkSync(which(program), join(PATH, name));
    const state = await withEstate(encapi, ONE_NODE);
    const message = '@rack "b2" & 100% $(né), *\nsecond line';
    await state.apply({
      PATH,
      ENCAPI_MESSAGE: message,
      ENCAPI_GIT_COMMIT: 'abc123',
      ENCAPI_WRITE_TOKEN: ` ${TOKEN}\r\n`,
    });
    expect((await encapi.client.changesets())[0]).toMatchObject({ message, git_commit: 'abc123', stack: 'vm' });
    expect((await state.destroy({ PATH })).code).toBe(0);
    expect(await encapi.certnames()).toEqual([]);
  });

  describe('without a write token or a server', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const { token } = await encapi.client.createToken({ name: 'review', scope: 'read' });
      const state = await withEstate(encapi, ONE_NODE);
      return { encapi, token, state };
    });

    step('can plan with a read token, but not apply', async ({ token, state }) => {
      const reader = { ENCAPI_WRITE_TOKEN: '', ENCAPI_TOKEN: token };
      expect((await state.tofu(['plan'], reader)).code).toBe(0);
      expect((await state.tryApply(reader)).flat).toContain('token scope read not permitted');
    });

    step('says which token or server is wanting', async ({ encapi }) => {
      const older = await serveHttp((_, response) =>
        response.writeHead(404).end('{"error":"x","code":"no_such_route"}'),
      );
      for (const [env, stack, message] of [
        [{ ENCAPI_URL: encapi.url }, 'vm', 'set ENCAPI_WRITE_TOKEN'],
        [{ ENCAPI_URL: older }, 'vm', 'upgrade the server first'],
        [{ ENCAPI_URL: await deadUrl() }, 'vm', 'no answer from encapi at'],
        [{ ENCAPI_URL: 'http://me:pw@127.0.0.1:1' }, 'vm', 'may not hold credentials'],
        [{ ...encapi.env, ENCAPI_WRITE_TOKEN: 'a\nb' }, 'vm', 'a header cannot carry'],
        [encapi.env, '../tokens', 'is not a valid stack name'],
      ]) {
        expect(await basis(env, stack)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
      }
    });
  });

  describe('behind another server', () => {
    const step = inSteps(async () => {
      const encapi = await startEncapi();
      const forward = ({ url, headers }, response) =>
        request(new URL(new URL(url, encapi.url).pathname, encapi.url), { headers }, (reply) =>
          reply.pipe(response),
        ).end();
      return { encapi, forward };
    });

    step('trusts the CA that it is given', async ({ encapi, forward }) => {
      const { cert, pem } = await selfSigned();
      const secure = {
        ...encapi.env,
        ENCAPI_URL: `${await serveHttp(forward, pem)}/, http://127.0.0.1:1`,
        NODE_EXTRA_CA_CERTS: '',
      };
      expect(await codes(secure, { ...secure, ENCAPI_CACERT: cert }, { ...secure, NODE_EXTRA_CA_CERTS: cert })).toEqual(
        [1, 0, 0],
      );
    });

    step('uses a proxy only when told to', async ({ encapi, forward }) => {
      const proxied = { ...encapi.env, ENCAPI_URL: await deadUrl(), ENCAPI_PROXY: await serveHttp(forward) };
      expect(await codes({ ...encapi.env, http_proxy: await deadUrl() }, proxied)).toEqual([0, 0]);
    });
  });
});
