import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, onTestFinished, test } from 'vitest';
import { ENCAPI, EXAMPLE_INVENTORY } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { cliProcess } from '../support/command.ts';
import { cli, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { serveHttp } from '../support/stand-ins.ts';

describe('the command line', () => {
  test('fails with a message when a server hangs up before the request', async () => {
    const server = createServer((socket) => socket.destroy());
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close());
    const url = `http://127.0.0.1:${server.address().port}`;
    const failure = { code: 1, stderr: expect.stringContaining(url) };
    expect.soft(await cliProcess(['import', 'puppetdb', '--url', url, '--role-fact', 'role'])).toMatchObject(failure);
    expect.soft(await cliProcess(['node', 'list'], { env: { ENCAPI_URL: url } })).toMatchObject(failure);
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

  test('exits 0 for help, which has examples', async () => {
    expect(await cli(['node', 'set', '--help'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('Examples:'),
    });
  });

  test('exits 1 without a server', async () => {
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

  describe('for a short command', () => {
    const ran = setUpOnce(() => {
      const hooks = scratchFile(
        'hooks.mjs',
        `import { writeSync } from 'node:fs'; export const load = (url, context, next) => writeSync(2, url + '\\n') && next(url, context);`,
      );
      const standIn = `import { register } from 'node:module'; register('file://${hooks}'); globalThis.fetch = async (url) => Response.json([url]);`;
      return run(process.execPath, [
        '--import',
        scratchFile('stand-in.mjs', standIn),
        ENCAPI,
        'node',
        'list',
        '--json',
      ]);
    });

    test('asks localhost by default', () => {
      expect(JSON.parse(ran.stdout)).toEqual(['http://localhost:8000/api/v1/nodes']);
    });

    test('loads only the few modules that it needs', () => {
      expect(new Set(ran.stderr.match(/(?<=node_modules\/)[^/]+/g))).toEqual(
        new Set(['commander', 'picocolors', 'cli-progress', 'js-yaml']),
      );
      expect(ran.stderr).not.toMatch(/dist\/(api|cdktf)\//);
    });
  });
});

describeWith(['postgres'], 'the commands of encapi-cli', () => {
  const encapi = (...args) => server.cli(...args);

  const server = setUpOnce(async () => {
    const started = await startEncapi();
    for (const name of ['production', 'testing']) await started.cli('status', 'set', name, '--desc', 'bell\u0007');
    await started.cli('role', 'set', 'roles::web', '--desc', 'Web', '--param', 'port=80');
    const params = ['n=1', 'mode=0640', 'list=["a"]', 'eq=a=b', 'ratio=2.0', 'hostname=x'].flatMap((param) => [
      '--param',
      param,
    ]);
    const set = await started.cli(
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
    return { ...started, set };
  });

  test('node set reads a parameter as JSON where it can', () => {
    expect(JSON.parse(server.set.stdout).params).toEqual({
      n: 1,
      mode: '0640',
      list: ['a'],
      eq: 'a=b',
      ratio: 2,
      hostname: 'x',
    });
  });

  test('node set warns of a parameter that may not be meant', () => {
    expect(server.set.stderr).toContain('hides the fact');
  });

  test('node set keeps a whole Float', async () => {
    expect((await server.lookUp('a.net')).text).toContain('ratio: 2.0\n');
  });

  test.each([
    ['release=9.10', `release='"9.10"' for the text, or else release=9.1`],
    ['reboot=no', `reboot='"no"' for the text, or else reboot=false`],
    ['reboot=False', `reboot='"False"' for the text, or else reboot=false`],
  ])('node set refuses %s, and offers both spellings', async (param, advice) => {
    const { code, stderr } = await encapi('node', 'set', 'a.net', '--param', param);
    expect([code, stderr]).toEqual([2, expect.stringContaining(advice)]);
  });

  test('role set refuses a number that would be rounded', async () => {
    expect((await encapi('role', 'set', 'roles::web', '--param', 'n=0.1234567890123456789')).stderr).toContain(
      'cannot be kept exactly',
    );
  });

  test('classify prints what a compiler gets', async () => {
    expect((await encapi('classify', 'a.net')).stdout).toBe((await server.lookUp('a.net')).text);
  });

  test('classify --json prints the answer as JSON', async () => {
    expect(JSON.parse((await encapi('classify', 'a.net', '--json')).stdout).parameters.mode).toBe('0640');
  });

  test('node list shows an override from set-env until restore-env ends it', async () => {
    await encapi('node', 'set-env', 'a.net', 'testing');
    expect((await encapi('node', 'list', '--role-prefix', 'roles::')).stdout).toMatch(
      /^CERTNAME .*\na.net +roles::web +testing \(returns to production\)/,
    );
    expect((await encapi('node', 'restore-env', 'a.net')).stdout).toContain('\nenvironment: production\n');
  });

  test('role list shows descriptions and defaults', async () => {
    expect((await encapi('role', 'list')).stdout).toMatch(/roles::web +Web +port=80/);
  });

  test('status list escapes control characters', async () => {
    expect((await encapi('status', 'list')).stdout).toContain('bell\\u0007');
  });

  test('role get prints YAML', async () => {
    expect((await encapi('role', 'get', 'roles::web')).stdout).toBe(
      'name: roles::web\ndescription: Web\ndefault_params:\n  port: 80\n',
    );
  });

  test('node delete removes a node', async () => {
    await server.client.nodes.put('b.net', { role: 'roles::web', environment: 'production' });
    expect((await encapi('node', 'delete', 'b.net')).stdout).toBe('deleted node b.net\n');
    expect(await encapi('node', 'get', 'b.net')).toMatchObject({ code: 1, stderr: 'encapi: HTTP 404: not found\n' });
  });
});
