import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { node, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch } from '../support/files.ts';
import { BURST, share } from '../support/groups.ts';
import { describeWith } from '../support/programs.ts';
import { puppetFolders } from '../support/puppet.ts';
import { deadUrl, serveHttp, serveNotFound } from '../support/stand-ins.ts';

// `puppet ssl` only makes a request on its way to a CA, so this calls the same code directly.
const MAKE_REQUEST = `require 'puppet'; Puppet.initialize_settings(ARGV); require 'puppet/x509'
  Puppet::SSL::Oids.register_puppet_oids
  print Puppet::X509::CertProvider.new.create_request(Puppet[:certname], OpenSSL::PKey::RSA.new(2048)).to_pem`;

async function csrOf(certname, attributes, ...settings) {
  const folder = scratch({ 'confdir/csr_attributes.yaml': attributes || '{}' });
  const result = await run('ruby', [
    '-e',
    MAKE_REQUEST,
    '--',
    ...puppetFolders(folder),
    `--certname=${certname}`,
    ...settings,
  ]);
  expect(result.code, result.output).toBe(0);
  return result.stdout;
}

async function enrolled(env) {
  const encapi = await startEncapi(env);
  await encapi.seed([node('a.net'), node('b.net')]);
  const attributes = (await encapi.cli('node', 'enroll', 'a.net', '--ttl', '30m')).stdout;
  const autosign = async (certname, csr, more) => {
    const { code, stderr } = await run(join(ROOT, 'puppet/encapi-autosign'), [certname], {
      env: { ...encapi.env, ...more },
      input: await csr,
    });
    return code === 0 ? 'signed' : stderr;
  };
  return { encapi, attributes, autosign };
}

describeWith(['postgres', 'puppet', 'ruby', 'curl'], 'encapi-autosign', () => {
  test('signs an enrolled node once, however many ask at the same time', async () => {
    const { encapi, attributes, autosign } = await enrolled({ ENCAPI_REQUIRE_READ_TOKEN: 'true' });
    // Agents of Puppet 8 add this attribute, which says that they can renew.
    const renews = "  1.3.6.1.4.1.34380.1.3.2: 'true'\n";
    const csr = await csrOf('a.net', `${attributes}${renews}extension_requests:\n  pp_role: web\n`);
    const env = { ENCAPI_TOKEN: TOKEN, ENCAPI_URL: `${await deadUrl()},${encapi.url}` };
    const outcomes = await Promise.all([1, 2, 3].map(() => autosign('a.net', csr, env)));
    expect(outcomes.sort()).toEqual([
      ...Array(2).fill('encapi-autosign: not signed: a.net: the secret has been used\n'),
      'signed',
    ]);
    const decisions = await encapi.sql("select action from audit.changes where kind = 'autosign' order by id");
    expect(decisions.map(({ action }) => action)).toEqual(['sign', 'refuse', 'refuse']);
    expect(JSON.stringify(await encapi.sql('select * from audit.changes'))).not.toContain(
      attributes.match(/enroll_\w+/)[0],
    );
  });

  test('never signs for a pattern, not even with the secret of a node', async () => {
    const { encapi, attributes, autosign } = await enrolled();
    await share(encapi, [BURST]);
    const host = 'wrk-1.example.net';
    expect((await encapi.lookUp(host)).status).toBe(200);
    for (const its of ['', attributes]) expect(await autosign(host, csrOf(host, its))).toContain('not signed');
    await expect(encapi.cli('node', 'enroll', host)).resolves.toMatchObject({ code: 1 });
  });

  test('refuses everything else, says why, and leaves the secret unused', async () => {
    const { encapi, attributes, autosign } = await enrolled();
    const good = await csrOf('a.net', attributes);
    const tampered = good.replace(
      /\n(.{20})(.)(.*\n.*\n-----END)/,
      (_, before, character, after) => `\n${before}${character === 'A' ? 'B' : 'A'}${after}`,
    );
    const refusals = [
      ['a.net', () => csrOf('a.net'), 'the CSR holds no secret'],
      ['a.net', () => csrOf('a.net', attributes.replace('enroll_', 'enroll_0')), 'the secret is wrong'],
      ['b.net', () => csrOf('b.net', attributes), 'the node is not enrolled'],
      ['c.net', () => csrOf('c.net', attributes), 'the node is unknown'],
      ['a.net', () => csrOf('puppet.net', attributes), 'the CSR is for'],
      ['a.net', () => csrOf('a.net', attributes, '--dns_alt_names=puppet.net'), 'the name puppet.net'],
      ['a.net', () => csrOf('a.net', attributes, '--dns_alt_names=IP:127.0.0.9'), 'the name 127.0.0.9'],
      [
        'a.net',
        () => csrOf('a.net', `${attributes}extension_requests:\n  pp_authorization: 'true'\n`),
        'the extension 1.3.6.1.4.1.34380.1.3.1',
      ],
      ['a.net', () => tampered, 'not a validly signed CSR'],
      ['a.net', () => 'text', 'not a validly signed CSR'],
    ];
    for (const [certname, csr, reason] of refusals) expect(await autosign(certname, csr())).toContain(reason);
    expect(await encapi.sql("select from audit.changes where action = 'refuse'")).toHaveLength(refusals.length);

    for (const ENCAPI_URL of [await deadUrl(), await serveHttp((_, response) => response.end('OK'))]) {
      expect(await autosign('a.net', good, { ENCAPI_URL })).toContain('not signed');
    }
    await encapi.sql('update encapi_internal.enrollments set expires_at = now()');
    expect(await autosign('a.net', good)).toContain('the secret has expired');
    await encapi.sql("update encapi_internal.enrollments set expires_at = now() + interval '1 hour'");

    for (let flood = 0; flood < 80; flood++) await encapi.request('POST', '/api/v1/nodes/a.net/autosign', 'text');
    expect(await encapi.sql("select from audit.changes where action = 'refuse'")).toHaveLength(60);
    expect(await autosign('a.net', good)).toBe('signed');
  });

  test("goes past a 404 that is not encapi's, and sends the secret through no proxy", async () => {
    const { encapi, attributes, autosign } = await enrolled();
    let proxied = 0;
    const http_proxy = await serveHttp((_, response) => ++proxied && response.writeHead(502).end());
    const ENCAPI_URL = `${await serveNotFound('404 page not found')},${encapi.url}/wrong,${encapi.url}`;
    expect([await autosign('a.net', csrOf('a.net', attributes), { ENCAPI_URL, http_proxy }), proxied]).toEqual([
      'signed',
      0,
    ]);
  });

  test('records no more refusals than its limit when they come at once', async () => {
    const { encapi } = await enrolled();
    await Promise.all(
      Array.from({ length: 150 }, () => encapi.request('POST', '/api/v1/nodes/a.net/autosign', 'text')),
    );
    expect(await encapi.sql("select from audit.changes where action = 'refuse'")).toHaveLength(60);
  });
});
