import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { HEADERS } from '../../core/schemas/headers.ts';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { dump } from '../support/database.ts';
import { cli, node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { BURST, share } from '../support/groups.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { puppetFolders } from '../support/puppet.ts';
import { deadUrl, serveHttp, serveNotFound } from '../support/stand-ins.ts';

// `puppet ssl` only makes a request on its way to a CA, so this calls the same code directly.
// Loading Puppet is slow and its settings are read only once, so each request is made in a fork.
const MAKE_REQUESTS = `require 'json'; require 'puppet'; require 'puppet/x509'
key = OpenSSL::PKey::RSA.new(2048)
JSON.parse(STDIN.read).each do |settings|
  Process.wait(fork do
    Puppet.initialize_settings(settings)
    Puppet::SSL::Oids.register_puppet_oids
    puts JSON.generate(Puppet::X509::CertProvider.new.create_request(Puppet[:certname], key).to_pem)
  end)
  exit 1 unless $?.success?
end`;

/** A CSR for each `[certname, attributes, ...settings]`. */
async function csrsOf(...requests) {
  const settings = requests.map(([certname, attributes, ...more]) => [
    ...puppetFolders(scratch({ 'confdir/csr_attributes.yaml': attributes || '{}' })),
    `--certname=${certname}`,
    ...more,
  ]);
  const lines = await succeed('ruby', ['-e', MAKE_REQUESTS], { input: JSON.stringify(settings) });
  return lines
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
}

async function enrolled(env) {
  const encapi = await startEncapi(env);
  await encapi.seed([node('a.net'), node('b.net')]);
  const attributes = (await encapi.cli('node', 'enroll', 'a.net', '--ttl', '30m')).stdout;
  const autosign = async (certname, csr, more) => {
    const { code, stderr } = await run(join(ROOT, 'puppet/encapi-autosign'), [certname], {
      // On a busy machine, the server can need longer than the default.
      env: { ...encapi.env, ENCAPI_TIMEOUT: '120', ...more },
      input: csr,
    });
    return code === 0 ? 'signed' : stderr;
  };
  return { encapi, attributes, autosign };
}

describeWith(['postgres', 'puppet', 'ruby', 'curl'], 'encapi-autosign', () => {
  describe('asked three times at once for an enrolled node', () => {
    const asked = setUpOnce(async () => {
      const { encapi, attributes, autosign } = await enrolled({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
      // Agents of Puppet 8 add this attribute, which says that they can renew.
      const renews = "  1.3.6.1.4.1.34380.1.3.2: 'true'\n";
      const [csr] = await csrsOf(['a.net', `${attributes}${renews}extension_requests:\n  pp_role: web\n`]);
      const env = { ENCAPI_TOKEN: TOKEN, ENCAPI_URL: `${await deadUrl()},${encapi.url}` };
      const outcomes = await Promise.all([1, 2, 3].map(() => autosign('a.net', csr, env)));
      return { encapi, attributes, outcomes };
    });

    test('signs once', () => {
      expect(asked.outcomes.toSorted()).toEqual([
        ...Array(2).fill('encapi-autosign: not signed: a.net: the secret has been used\n'),
        'signed',
      ]);
    });

    test('records each decision', async () => {
      const decisions = await asked.encapi.sql("select action from audit.changes where kind = 'autosign' order by id");
      expect(decisions.map(({ action }) => action)).toEqual(['sign', 'refuse', 'refuse']);
    });

    test('keeps the secret out of the history', async () => {
      const { encapi, attributes } = asked;
      expect(JSON.stringify(await encapi.sql('select * from audit.changes'))).not.toContain(
        attributes.match(/enroll_\w+/)[0],
      );
    });
  });

  test('never signs for a pattern, not even with the secret of a node', async () => {
    const { encapi, attributes, autosign } = await enrolled();
    await share(encapi, [BURST]);
    const host = 'wrk-1.example.net';
    expect((await encapi.lookUp(host)).status).toBe(200);
    for (const csr of await csrsOf([host, ''], [host, attributes]))
      expect(await autosign(host, csr)).toContain('not signed');
    await expect(encapi.cli('node', 'enroll', host)).resolves.toMatchObject({ code: 1 });
  });

  describe('given requests that it must refuse', () => {
    const REASONS = {
      withoutSecret: 'the CSR holds no secret',
      wrongSecret: 'the secret is wrong',
      notEnrolled: 'the node is not enrolled',
      unknownNode: 'the node is unknown',
      otherName: 'the CSR is for',
      extraName: 'the name puppet.net',
      extraAddress: 'the name 127.0.0.9',
      authorization: 'the extension 1.3.6.1.4.1.34380.1.3.1',
      tampered: 'not a validly signed CSR',
      text: 'not a validly signed CSR',
    };

    const asked = setUpOnce(async () => {
      const { encapi, attributes, autosign } = await enrolled();
      const requests = {
        withoutSecret: ['a.net'],
        wrongSecret: ['a.net', attributes.replace('enroll_', 'enroll_0')],
        notEnrolled: ['b.net', attributes],
        unknownNode: ['c.net', attributes],
        otherName: ['puppet.net', attributes],
        extraName: ['a.net', attributes, '--dns_alt_names=puppet.net'],
        extraAddress: ['a.net', attributes, '--dns_alt_names=IP:127.0.0.9'],
        authorization: ['a.net', `${attributes}extension_requests:\n  pp_authorization: 'true'\n`],
      };
      const [good, ...made] = await csrsOf(['a.net', attributes], ...Object.values(requests));
      const tampered = good.replace(
        /\n(.{20})(.)(.*\n.*\n-----END)/,
        (_, before, character, after) => `\n${before}${character === 'A' ? 'B' : 'A'}${after}`,
      );
      const csrs = {
        ...Object.fromEntries(Object.keys(requests).map((name, index) => [name, made[index]])),
        tampered,
        text: 'text',
      };
      const certnames = { notEnrolled: 'b.net', unknownNode: 'c.net' };
      const answers = {};
      for (const [name, csr] of Object.entries(csrs)) answers[name] = await autosign(certnames[name] ?? 'a.net', csr);
      const recorded = await encapi.sql("select from audit.changes where action = 'refuse'");
      return { encapi, autosign, good, answers, recorded };
    });

    test('says why for each', () => {
      for (const [name, reason] of Object.entries(REASONS)) expect(asked.answers[name], name).toContain(reason);
    });

    test('records each refusal of a node', () => {
      expect(asked.recorded).toHaveLength(Object.keys(REASONS).length - 1);
    });

    test('does not sign even a good one without an answer from encapi', async () => {
      const { autosign, good } = asked;
      for (const ENCAPI_URL of [await deadUrl(), await serveHttp((_, response) => response.end('OK'))]) {
        expect(await autosign('a.net', good, { ENCAPI_URL })).toContain('not signed');
      }
    });

    test('refuses a secret that has expired', async () => {
      const { encapi, autosign, good } = asked;
      await encapi.sql('update encapi_internal.enrollments set expires_at = now()');
      expect(await autosign('a.net', good)).toContain('the secret has expired');
      await encapi.sql("update encapi_internal.enrollments set expires_at = now() + interval '1 hour'");
    });

    test('records only sixty refusals of a flood', async () => {
      const { encapi } = asked;
      for (let flood = 0; flood < 80; flood++) await encapi.request('POST', '/api/v1/nodes/a.net/autosign', 'text');
      expect(await encapi.sql("select from audit.changes where action = 'refuse'")).toHaveLength(60);
    });

    // This comes last because it uses up the shared secret.
    test('still signs a good one afterwards', async () => {
      const { encapi, autosign, good } = asked;
      for (let flood = 0; flood < 80; flood++) await encapi.request('POST', '/api/v1/nodes/a.net/autosign', 'text');
      expect(await autosign('a.net', good)).toBe('signed');
    });
  });

  describe('with a proxy set, and other servers listed before encapi', () => {
    const asked = setUpOnce(async () => {
      const { encapi, attributes, autosign } = await enrolled();
      let proxied = 0;
      const http_proxy = await serveHttp((_, response) => ++proxied && response.writeHead(502).end());
      const ENCAPI_URL = `${await serveNotFound('404 page not found')},${encapi.url}/wrong,${encapi.url}`;
      const [csr] = await csrsOf(['a.net', attributes]);
      const outcome = await autosign('a.net', csr, { ENCAPI_URL, http_proxy });
      return { outcome, proxied };
    });

    test("goes past a 404 that is not encapi's", () => {
      expect(asked.outcome).toBe('signed');
    });

    test('sends the secret through no proxy', () => {
      expect(asked.proxied).toBe(0);
    });
  });

  describe('once a rule reads an extension', () => {
    const OWN_OID = '1.3.6.1.4.1.34380.1.2.7';
    const reading = (name) => [{ name: 'trusting', match: { trusted: { [`extensions.${name}`]: 'web' } } }];

    /** Enrolls the node with `stated`, and tries a request for each list of extensions in turn. */
    async function outcomes(rule, stated, ...requested) {
      const { encapi, autosign } = await enrolled();
      await share(encapi, reading(rule));
      const { stdout } = await encapi.cli('node', 'enroll', 'a.net', ...stated.flatMap((its) => ['--extension', its]));
      const secret = stdout.replace(/extension_requests:.*/s, '');
      const attributes = requested.map((its) =>
        its ? `${secret}extension_requests: ${JSON.stringify(its)}\n` : stdout,
      );
      const answers = [];
      for (const csr of await csrsOf(...attributes.map((its) => ['a.net', its])))
        answers.push(await autosign('a.net', csr));
      return answers.map((answer) => answer.replace('encapi-autosign: not signed: a.net: ', '').trim());
    }

    test('signs no value of it that the enrollment does not state', async () => {
      expect(
        await outcomes('pp_role', [], { pp_role: 'web' }, { '1.3.6.1.4.1.34380.1.1.13': 'web' }, { pp_zone: 'a' }),
      ).toEqual([
        ...Array(2).fill(
          'the CSR asks for pp_role, which rules trust; enroll the node again with --extension pp_role=VALUE',
        ),
        'signed',
      ]);
    });

    test('signs only one of the stated values', async () => {
      expect(
        await outcomes('pp_role', ['pp_role=db', 'pp_role=wéb'], { pp_role: 'web' }, {}, { pp_role: 'wéb' }),
      ).toEqual([
        'the CSR has another value of pp_role than the enrollment allows',
        'the CSR lacks pp_role, which the enrollment states',
        'signed',
      ]);
    });

    test('signs the request that the printed attributes make', async () => {
      expect(await outcomes('pp_role', ['pp_role=007', `${OWN_OID}=${'x'.repeat(200)}`], undefined)).toEqual([
        'signed',
      ]);
    });

    test("takes any OID of the site's own for a short name that it does not know", async () => {
      expect(await outcomes('tier', [], { [OWN_OID]: 'web' }, { pp_role: 'web' })).toEqual([
        expect.stringContaining(`the CSR asks for ${OWN_OID}`),
        'signed',
      ]);
    });

    test('enrolls with no extension that grants rights', async () => {
      const { encapi } = await enrolled();
      await expect(encapi.client.enroll('a.net', '1m', { pp_authorization: 'true' })).rejects.toThrow(
        'no extension for a trusted fact',
      );
    });
  });

  test('stores no text of a caller without a token', async () => {
    const { encapi } = await enrolled({ ENCAPI_TRUST_PROXY: '127.0.0.1' });
    const [csr] = await csrsOf(['graffiti.net', '', '--dns_alt_names=graffiti.org']);
    const headers = { [HEADERS.message]: 'graffiti', [HEADERS.commit]: 'graffiti', 'x-forwarded-for': 'graffiti' };
    for (const certname of ['a.net', 'graffiti.net']) {
      const { status } = await encapi.request('POST', `/api/v1/nodes/${certname}/autosign`, csr, {
        token: null,
        headers,
      });
      expect(status).toBe(403);
    }
    expect(await encapi.sql("select name from audit.changes where kind = 'autosign'")).toEqual([{ name: 'a.net' }]);
    expect(await dump(encapi.databaseUrl)).not.toContain('graffiti');
  });

  test.each([
    [
      'the node has passed to another stack',
      'outside the stack',
      ({ seed }) => seed([node('c.net', { take_from: 'mine' })], {}, 'theirs'),
    ],
    ['the token is revoked', 'revoked', ({ client }) => client.revokeToken('ci')],
  ])("refuses a stack token's secret once %s", async (_case, reason, change) => {
    const { encapi, autosign } = await enrolled();
    const { token } = await encapi.client.createToken({ name: 'ci', scope: 'stack:mine' });
    await encapi.seed([node('c.net')], {}, 'mine');
    const { stdout } = await cli(['node', 'enroll', 'c.net'], { env: { ...encapi.env, ENCAPI_WRITE_TOKEN: token } });
    await change(encapi);
    expect(await autosign('c.net', (await csrsOf(['c.net', stdout]))[0])).toContain(reason);
  });

  test('records no more refusals than its limit when they come at once', async () => {
    const { encapi } = await enrolled();
    await Promise.all(
      Array.from({ length: 150 }, () => encapi.request('POST', '/api/v1/nodes/a.net/autosign', 'text')),
    );
    expect(await encapi.sql("select from audit.changes where action = 'refuse'")).toHaveLength(60);
  });
});
