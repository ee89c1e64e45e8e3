import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ENCAPI, EXAMPLE_INVENTORY } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { cli, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';
import { serveHttp } from '../support/stand-ins.ts';

describe('the command line', () => {
  test('fails with a message when a server hangs up before the request', async () => {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${server.address().port}`;
    const failure = { code: 1, stderr: expect.stringContaining(url) };
    expect.soft(await cli(['import', 'puppetdb', '--url', url, '--role-fact', 'role'])).toMatchObject(failure);
    expect.soft(await cli(['node', 'list'], { env: { ENCAPI_URL: url } })).toMatchObject(failure);
  });

  test.each([
    [[]],
    [['nod']],
    [['node', 'set', 'a']],
    [['node', 'list', '--limit', 'x']],
    [['node', 'set-env', 'a', 'b', '--for', '4']],
    [['validate']],
    [['import', 'puppetdb', '--url', 'x']],
  ])('exits 2 on the wrong usage %j', async (args) => expect(await cli(args)).toMatchObject({ code: 2, stdout: '' }));

  test('exits 0 for help, with examples, and 1 without a server', async () => {
    expect(await cli(['node', 'set', '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Examples:'),
    });
    expect(await cli(['node', 'list'])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining('no answer from encapi at http://127.0.0.1:1'),
    });
  });

  test.each([
    'node delete a.net',
    'node set a.net --role roles::web --env production',
    'node set-env a.net testing',
    'node list --json',
    'token revoke ci',
    'classify a.net',
    `apply ${EXAMPLE_INVENTORY}`,
  ])('does not take the 200 of another service for success: %s', async (command) => {
    const env = { ENCAPI_URL: await serveHttp((_, response) => response.end('{}')), ENCAPI_WRITE_TOKEN: 'x' };
    expect(await cli(command.split(' '), { env })).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('is that the URL of encapi?'),
    });
  });

  test('loads neither the server nor CDKTF for a short command, and asks localhost by default', async () => {
    const hooks = scratchFile(
      'hooks.mjs',
      `import { writeSync } from 'node:fs'; export const load = (url, context, next) => writeSync(2, url + '\\n') && next(url, context);`,
    );
    const standIn = `import { register } from 'node:module'; register('file://${hooks}'); globalThis.fetch = async (url) => Response.json([url]);`;
    const { stdout, stderr } = await run(process.execPath, [
      '--import',
      scratchFile('stand-in.mjs', standIn),
      ENCAPI,
      'node',
      'list',
      '--json',
    ]);
    expect(JSON.parse(stdout)).toEqual(['http://localhost:8000/api/v1/nodes']);
    expect(new Set(stderr.match(/(?<=node_modules\/)[^/]+/g))).toEqual(
      new Set(['commander', 'picocolors', 'cli-progress', 'ipaddr.js', 'js-yaml']),
    );
    expect(stderr).not.toMatch(/dist\/(api|cdktf)\//);
  });
});

describeWith(['postgres'], 'node, role and status', () => {
  test('have the verbs and flags of encapi-cli', async () => {
    const { cli: encapi, lookUp } = await startEncapi();
    for (const name of ['production', 'testing']) await encapi('status', 'set', name, '--desc', 'bell\u0007');
    await encapi('role', 'set', 'roles::web', '--desc', 'Web', '--param', 'port=80');
    const params = ['n=1', 'mode=0640', 'list=["a"]', 'eq=a=b', 'release=9.10', 'hostname=x'].flatMap((param) => [
      '--param',
      param,
    ]);
    const set = await encapi(
      'node',
      'set',
      'a.net',
      '--role',
      'roles::web',
      '--env',
      'production',
      ...params,
      '--json',
    );
    expect(JSON.parse(set.stdout).params).toEqual({
      n: 1,
      mode: '0640',
      list: ['a'],
      eq: 'a=b',
      release: 9.1,
      hostname: 'x',
    });
    expect(set.stderr).toMatch(/release is set to the number 9.1.*hides the fact/s);
    expect((await encapi('role', 'set', 'roles::web', '--param', 'n=0.1234567890123456789')).stderr).toContain(
      'cannot be kept exactly',
    );

    expect((await encapi('classify', 'a.net')).stdout).toBe((await lookUp('a.net')).text);
    expect(JSON.parse((await encapi('classify', 'a.net', '--json')).stdout).parameters.mode).toBe('0640');
    await encapi('node', 'set-env', 'a.net', 'testing');
    expect((await encapi('node', 'list', '--role-prefix', 'roles::')).stdout).toMatch(
      /^CERTNAME .*\na.net +roles::web +testing \(returns to production\)/,
    );
    expect((await encapi('node', 'restore-env', 'a.net')).stdout).toContain('\nenvironment: production\n');
    expect((await encapi('role', 'list')).stdout).toMatch(/roles::web +Web +port=80/);
    expect((await encapi('status', 'list')).stdout).toContain('bell\\u0007');
    expect((await encapi('role', 'get', 'roles::web')).stdout).toBe(
      'name: roles::web\ndescription: Web\ndefault_params:\n  port: 80\n',
    );
    expect((await encapi('node', 'delete', 'a.net')).stdout).toBe('deleted node a.net\n');
    expect(await encapi('node', 'get', 'a.net')).toMatchObject({ code: 1, stderr: 'encapi: HTTP 404: not found\n' });
  });
});
