import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, test, vi } from 'vitest';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { deadUrl, serveHttp } from '../support/stand-ins.ts';

const READERS = 'read mine many other full';
const ASKERS = `compiler ${READERS}`;

/** Who may call each route when reads need a token. A route that is not here fails the test. */
const ALLOWED = {
  'none compiler read testing override mine many other full': [
    'GET /healthz',
    'GET /providers/encapi.internal/encapi/encapi/{file}',
    'GET /readyz',
  ],
  [ASKERS]: [
    'GET /cblr/svc/op/puppet/hostname/{certname}',
    'GET /api/v1/nodes/{certname}/enc',
    'GET /api/v1/roles/{name}/members',
    'POST /api/v1/nodes/{certname}/autosign',
  ],
  'compiler full': ['GET /api/v1/fact-paths', 'POST /api/v1/facts', 'POST /api/v1/nodes/{certname}/enc'],
  [READERS]: [
    'GET /metrics',
    ...'nodes nodes/{certname} nodes/{certname}/explain roles roles/{name} statuses statuses/{name} stacks/{stack} export retained nonconforming gate-results/latest history changesets facts stacks stacks/{stack}/details groups groups/{name} groups/{name}/members'
      .split(' ')
      .map((path) => `GET /api/v1/${path}`),
    'GET /api/v1/compiler-lookups',
    'POST /api/v1/gate-runs',
    'GET /api/v1/resources',
    ...['read', 'plan', 'handovers'].map((action) => `POST /api/v1/resources/${action}`),
  ],
  'read mine many full': [
    'POST /api/v1/stacks/{stack}/plan',
    'GET /api/v1/stacks/{stack}/served',
    'GET /api/v1/stacks/{stack}/tofu/basis',
    ...['outline', 'plan'].map((action) => `POST /api/v1/stacks/{stack}/tofu/${action}`),
  ],
  'mine many full': [
    'PUT /api/v1/stacks/{stack}',
    'DELETE /api/v1/stacks/{stack}',
    ...['commit', 'report', 'guard', 'destroy'].map((action) => `POST /api/v1/stacks/{stack}/tofu/${action}`),
  ],
  'mine many other full': [
    'POST /api/v1/gate-results',
    'POST /api/v1/resources/commit',
    'PUT /api/v1/nodes/{certname}',
    'DELETE /api/v1/nodes/{certname}',
    'POST /api/v1/nodes/{certname}/enrollment',
  ],
  'testing override full': ['PUT /api/v1/nodes/{certname}/environment'],
  'testing full': ['DELETE /api/v1/nodes/{certname}/environment/testing'],
  'override full': ['DELETE /api/v1/nodes/{certname}/environment/override'],
  full: [
    ...['roles/{name}', 'statuses/{name}'].flatMap((path) => [`PUT /api/v1/${path}`, `DELETE /api/v1/${path}`]),
    'POST /api/v1/changesets/{id}/revert',
    'POST /api/v1/git-commits/{sha}/revert',
    'POST /api/v1/redactions',
    'DELETE /api/v1/retained',
    'POST /api/v1/tokens',
    'GET /api/v1/tokens',
    'DELETE /api/v1/tokens/{name}',
  ],
};

async function tokenOf({ client }, name, scope, expires_in) {
  return (await client.createToken({ name, scope, expires_in })).token;
}

describeWith(['postgres'], 'every route', () => {
  test.each([true, false])('admits exactly its scopes (reads need a token: %s)', async (closed) => {
    const encapi = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: String(closed) });
    const tokens = { none: null };
    for (const [name, scope] of Object.entries({
      compiler: 'compiler',
      read: 'read',
      testing: 'testing',
      override: 'override',
      mine: 'stack:mine',
      many: 'stack:mi*',
      other: 'stack:o*',
      full: 'full',
    })) {
      tokens[name] = await tokenOf(encapi, name, scope);
    }
    const admitted = {};
    for (const [path, methods] of Object.entries((await encapi.get('/docs/json')).json.paths)) {
      for (const method of Object.keys(methods).map((name) => name.toUpperCase())) {
        const url = path
          .replace('{stack}', 'mine')
          .replace('{id}', '999')
          .replace(/\{\w+\}/, 'absent');
        const names = [];
        for (const [name, token] of Object.entries(tokens)) {
          const { json } = await encapi.request(method, url, method === 'GET' ? undefined : '[]', { token });
          if (!/^invalid or missing|not permitted on this route/.test(json?.error)) names.push(name);
        }
        admitted[`${method} ${path}`] = names.join(' ');
      }
    }
    const isOpen = (who, route) =>
      !closed &&
      [READERS, ASKERS].includes(who) &&
      !/history|changesets|facts|stacks$|details|resources(?!.read)/.test(route);
    const expected = Object.entries(ALLOWED).flatMap(([who, routes]) =>
      routes.map((route) => [route, isOpen(who, route) ? Object.keys(tokens).join(' ') : who]),
    );
    expect(admitted).toEqual(Object.fromEntries(expected));
  });
});

describeWith(['postgres'], 'a named token', () => {
  /** `write` goes through another replica than the one that made the token. */
  async function startWithToken() {
    const started = await startEncapi();
    const token = (await started.cli('token', 'create', 'ci', '--scope', 'full')).stdout.trim();
    const replica = await startEncapi({ DATABASE_URL: started.databaseUrl, ENCAPI_WRITE_TOKEN: '' });
    const write = async (as) => (await replica.request('PUT', '/api/v1/statuses/x', {}, { token: as })).status;
    return { ...started, token, write };
  }

  describe('made on the command line', () => {
    const encapi = setUpOnce(startWithToken);

    test('is named in the history for what it writes through any replica', async () => {
      expect(await encapi.write(encapi.token)).toBe(200);
      expect((await encapi.client.changesets())[0].actor).toBe('ci');
    });

    test('is not stored or listed in clear', async () => {
      const stored = JSON.stringify([
        await encapi.sql('select * from encapi_internal.tokens'),
        await encapi.client.history(),
        await encapi.client.tokens(),
      ]);
      expect(stored).not.toContain(encapi.token.slice(10));
    });

    test('cannot have an unknown scope', async () => {
      await expect(tokenOf(encapi, 'x', 'admin')).rejects.toThrow(
        'is not compiler, read, testing, override, full or stack:PATTERN',
      );
    });
  });

  describe('that has expired or was revoked', () => {
    const encapi = setUpOnce(async () => {
      const started = await startWithToken();
      const { token, write } = started;
      expect(await write(token)).toBe(200);
      const brief = await tokenOf(started, 'brief', 'full', '1h');
      expect(await write(brief)).toBe(200);
      await started.sql("update encapi_internal.tokens set expires_at = now() where name = 'brief'");
      await started.cli('token', 'revoke', 'ci');
      await vi.waitFor(async () => expect(await write(token)).toBe(401), { timeout: 30_000, interval: 500 });
      return { ...started, brief };
    });

    test('is refused by another replica', async () => {
      expect([await encapi.write(encapi.token), await encapi.write(encapi.brief)]).toEqual([401, 401]);
    });

    test('is listed as such', async () => {
      expect((await encapi.cli('token', 'list')).stdout).toMatch(/brief +full +expired.*\nci +full +revoked/);
    });

    test('keeps its name from being used again', async () => {
      await expect(tokenOf(encapi, 'ci', 'read')).rejects.toThrow('409');
    });
  });

  test("of one stack cannot reach another stack's nodes", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('theirs.net')], {}, 'theirs');
    const token = await tokenOf(encapi, 'ci', 'stack:mine');
    const apply = async (body) => (await encapi.request('PUT', '/api/v1/stacks/mine', body, { token })).status;
    expect(await apply({ nodes: [node('mine.net')] })).toBe(200);
    expect(await apply({ nodes: [node('theirs.net', { take_from: 'theirs' })] })).toBe(403);
    expect(await apply({ nodes: [node('mine.net')], roles: [{ name: 'roles::web', default_params: { a: 1 } }] })).toBe(
      403,
    );
  });

  test('of one stack changes single nodes only in that stack', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('theirs.net')], {}, 'theirs');
    await encapi.client.nodes.put('loose.net', node('loose.net'));
    const token = await tokenOf(encapi, 'ci', 'stack:mine');
    const ask = async (method, path, body) =>
      (await encapi.request(method, `/api/v1/nodes/${path}`, body, { token })).status;
    const put = (name) => ask('PUT', name, node(name, { params: { by: 'ci' } }));
    const enroll = (name) => ask('POST', `${name}/enrollment`, {});
    expect([await put('theirs.net'), await enroll('theirs.net'), await ask('DELETE', 'theirs.net')]).toEqual([
      403, 403, 403,
    ]);
    expect([await enroll('loose.net'), await ask('DELETE', 'loose.net')]).toEqual([403, 403]);
    expect([await put('new.net'), await enroll('new.net'), await put('loose.net')]).toEqual([200, 200, 403]);
    expect((await encapi.client.nodes.list({ stack: 'mine' })).map(({ certname }) => certname)).toEqual(['new.net']);
    expect([await ask('DELETE', 'new.net'), await ask('DELETE', 'new.net')]).toEqual([204, 404]);
    expect(await encapi.client.nodes.get('theirs.net')).toEqual({ ...node('theirs.net'), stack: 'theirs' });
  });

  test('of one stack cannot take over a definition that other stacks use', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('theirs.net')], {}, 'theirs');
    const token = await tokenOf(encapi, 'ci', 'stack:mine');
    const apply = async (body) => (await encapi.request('PUT', '/api/v1/stacks/mine', body, { token })).status;
    const described = (name) => [{ name, description: 'Mine' }];
    expect(await apply({ nodes: [], roles: described('roles::web') })).toBe(403);
    expect(await apply({ nodes: [node('mine.net')], roles: described('roles::web') })).toBe(403);
    expect(await apply({ nodes: [], environments: described('production') })).toBe(403);
    expect(await apply({ nodes: [node('mine.net', { role: 'roles::db' })], roles: described('roles::db') })).toBe(200);
    await encapi.seed([node('theirs.net')], { roles: [{ name: 'roles::web', default_params: { a: 1 } }] }, 'theirs');
  });

  test.each([true, false])(
    'for testing is shown parameters only if it may read them (reads need a token: %s)',
    async (closed) => {
      const encapi = await startEncapi({ ENCAPI_REQUIRE_READ_TOKEN: String(closed) });
      const declared = node('a.net', { params: { a: 'hidden' }, classes: { ntp: { b: 'hidden' } } });
      await encapi.seed([declared], { environments: [{ name: 'production' }, { name: 'testing' }] });
      const token = await tokenOf(encapi, 'host', 'testing');
      const moved = await encapi.request(
        'PUT',
        '/api/v1/nodes/a.net/environment',
        { environment: 'testing' },
        { token },
      );
      const back = await encapi.request('DELETE', '/api/v1/nodes/a.net/environment/testing', undefined, { token });
      expect([moved.json.environment, back.json.environment]).toEqual(['testing', 'production']);
      expect([moved, back].map(({ text }) => text.includes('hidden'))).toEqual([!closed, !closed]);
    },
  );
});

describeWith(['postgres'], 'repeated failures', () => {
  const ADDRESSES = ['192.0.2.1', '192.0.2.2'];

  const encapi = setUpOnce(async () => {
    const started = await startEncapi({ ENCAPI_TRUST_PROXY: '127.0.0.1' });
    await started.seed([node('a.net')]);
    const named = await tokenOf(started, 'ci', 'read');
    const from = (address, token) => started.get('/api/v1/history', { token, headers: { 'x-forwarded-for': address } });
    await from('192.0.2.1', TOKEN);
    for (const address of ADDRESSES) {
      for (let attempt = 0; attempt < 20; attempt++) expect((await from(address, `guess${attempt}`)).status).toBe(401);
    }
    return { ...started, named, from };
  });

  test('get 429 after twenty attempts from one address', async () => {
    for (const address of ADDRESSES) {
      const limited = await encapi.from(address, 'guess');
      expect([limited.status, limited.headers.get('retry-after')]).toEqual([429, '60']);
    }
  });

  test('do not lock out a named token', async () => {
    for (const address of ADDRESSES) expect((await encapi.from(address, encapi.named)).status).toBe(200);
  });

  test('do not stop lookups', async () => {
    for (const address of ADDRESSES) {
      expect((await encapi.get('/api/v1/nodes/a.net/enc', { headers: { 'x-forwarded-for': address } })).status).toBe(
        200,
      );
    }
  });

  test('lock the write token out only at a failing address that has not used it before', async () => {
    const statuses = await Promise.all(
      ['192.0.2.1', '192.0.2.2', '192.0.2.3'].map(async (address) => (await encapi.from(address, TOKEN)).status),
    );
    expect(statuses).toEqual([200, 429, 200]);
  });
});

describeWith(['postgres'], 'a JWT', () => {
  async function withIssuer(env) {
    const issuer = { requests: 0, down: false };
    issuer.rotate = async () => Object.assign(issuer, await generateKeyPair('RS256'), { kid: crypto.randomUUID() });
    await issuer.rotate();
    const url = await serveHttp(async (request, response) => {
      issuer.requests++;
      const keys = [{ ...(await exportJWK(issuer.publicKey)), kid: issuer.kid }];
      response
        .writeHead(issuer.down ? 500 : 200)
        .end(JSON.stringify(request.url === '/keys' ? { keys } : { issuer: url, jwks_uri: `${url}/keys` }));
    });
    const claims = (more) => ({ iss: url, sub: 'pipeline', aud: 'encapi', exp: Date.now() / 1000 + 600, ...more });
    const sign = (more, key = issuer.privateKey) =>
      new SignJWT(claims(more)).setProtectedHeader({ alg: 'RS256', kid: issuer.kid }).sign(key);
    const encapi = await startEncapi({ ENCAPI_OIDC_ISSUER: url, ENCAPI_OIDC_SUBJECTS: 'pipeline', ...env });
    const write = async (token, path = '/api/v1/statuses/testing', body = {}) => {
      const { status, json } = await encapi.request('PUT', path, body, { token: await token });
      return `${status} ${json.error ?? ''}`.trim();
    };
    return { issuer, claims, sign, encapi, write };
  }

  describe('with the default settings', () => {
    const oidc = setUpOnce(async () => {
      const started = await withIssuer();
      await started.encapi.seed([node('a.net')], { environments: [{ name: 'production' }, { name: 'testing' }] });
      return { ...started, requestsAtStart: started.issuer.requests };
    });

    test('is the first thing that makes the server ask the issuer', () => {
      expect(oidc.requestsAtStart).toBe(0);
    });

    test('for the audience encapi writes under the name of its subject', async () => {
      const { sign, encapi, write } = oidc;
      expect(await write(sign({ aud: ['other', 'encapi'] }), '/api/v1/statuses/staging')).toBe('200');
      expect((await encapi.client.changesets())[0].actor).toBe('pipeline');
    });

    test('for the audience encapi-testing may only move a node to testing', async () => {
      const { sign, write } = oidc;
      const testing = sign({ aud: 'encapi-testing' });
      expect(await write(testing)).toBe('403 token audience not permitted on this route');
      expect(await write(testing, '/api/v1/nodes/absent/environment', { environment: 'production' })).toBe(
        '403 token may only set environment to testing',
      );
      expect(await write(testing, '/api/v1/nodes/a.net/environment', { environment: 'testing' })).toBe('200');
    });

    test('is refused when anything is wrong with it', async () => {
      const { claims, sign, write } = oidc;
      const symmetric = new SignJWT(claims()).setProtectedHeader({ alg: 'HS256' }).sign(new Uint8Array(32));
      const forged = sign({}, (await generateKeyPair('RS256')).privateKey);
      for (const token of [
        sign({ aud: 'other' }),
        sign({ exp: 1 }),
        sign({ exp: undefined }),
        sign({ iss: 'http://other' }),
        new UnsecuredJWT(claims()).encode(),
        symmetric,
        forged,
        'x',
      ]) {
        expect(await write(token)).toBe('401 invalid or missing write token');
      }
    });
  });

  test('gets no more than both its subject and its audience allow', async () => {
    const { sign, write, encapi } = await withIssuer({
      ENCAPI_OIDC_SUBJECTS: 'repo:ours/web:* = stack:web, repo:ours/puppet:ref:refs/heads/main,repo:ours/*=read',
    });
    await encapi.seed([node('a.net')], { environments: [{ name: 'production' }, { name: 'testing' }] });
    const may = async (claims) => {
      const token = await sign(claims);
      const outcomes = {
        full: await write(token),
        web: await write(token, '/api/v1/stacks/web', { nodes: [] }),
        testing: await write(token, '/api/v1/nodes/a.net/environment', { environment: 'testing' }),
        read: String((await encapi.get('/api/v1/history', { token })).status),
      };
      return Object.keys(outcomes)
        .filter((name) => outcomes[name] === '200')
        .join(' ');
    };
    const main = 'repo:ours/puppet:ref:refs/heads/main';
    expect(await may({ sub: main })).toBe('full web testing read');
    expect(await may({ sub: main, aud: 'encapi-testing' })).toBe('testing');
    expect(await may({ sub: 'repo:ours/web:pull_request' })).toBe('web read');
    expect(await may({ sub: 'repo:ours/web:pull_request', aud: 'encapi-testing' })).toBe('');
    expect(await may({ sub: `${main}2` })).toBe('read');
    for (const sub of ['repo:theirs/puppet:ref:refs/heads/main', undefined, 5]) expect(await may({ sub })).toBe('');
  });

  test('may be a minute early or late', async () => {
    const { sign, write } = await withIssuer();
    const now = Date.now() / 1000;
    const claims = [{ nbf: now + 40 }, { exp: now - 20 }, { nbf: now + 120 }, { exp: now - 70 }];
    expect(await Promise.all(claims.map(async (more) => (await write(sign(more))).slice(0, 3)))).toEqual([
      '200',
      '200',
      '401',
      '401',
    ]);
  });

  test('whose issuer is down leaves the write token no easier to guess', async () => {
    const { issuer, write } = await withIssuer();
    issuer.down = true;
    await Promise.all(Array.from({ length: 30 }, (_, index) => write(`guess${index}`)));
    expect(await write(TOKEN)).not.toBe('200');
  });

  test('follows a rotation of the key', async () => {
    const { issuer, sign, write } = await withIssuer();
    const old = await sign();
    expect(await write(old)).toBe('200');
    await issuer.rotate();
    await expect.poll(() => write(sign()), { interval: 400 }).toBe('200');
    expect(await write(old)).toMatch(/^401/);
  });

  describe('whose issuer fails', () => {
    const oidc = setUpOnce(async () => {
      const started = await withIssuer();
      started.issuer.down = true;
      const outcomes = [];
      for (const _ of [1, 2, 3]) outcomes.push(await started.write(started.sign()));
      return { ...started, outcomes, requests: started.issuer.requests };
    });

    test('gets 503', () => {
      expect(oidc.outcomes).toEqual(Array(3).fill('503 token issuer unavailable'));
    });

    test('does not have the issuer asked again at once', () => {
      expect(oidc.requests).toBe(1);
    });

    test('leaves the write token working', async () => {
      expect(await oidc.write(TOKEN)).toBe('200');
    });

    test('gets 503 as well if the issuer cannot be reached', async () => {
      const unreachable = await startEncapi({ ENCAPI_OIDC_ISSUER: await deadUrl(), ENCAPI_OIDC_SUBJECTS: 'pipeline' });
      expect((await unreachable.request('PUT', '/api/v1/statuses/x', {}, { token: await oidc.sign() })).status).toBe(
        503,
      );
    });
  });
});
