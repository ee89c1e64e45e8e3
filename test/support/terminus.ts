import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { ROOT } from '../../scripts/project.ts';
import { isolatedEnv } from '../../scripts/sandbox.ts';
import { scratch } from './files.ts';
import { atEnd } from './lifetime.ts';
import { puppetFolders } from './puppet.ts';
import { serveHttp } from './stand-ins.ts';

/** What Puppet Server knows of a verified certificate. */
export function certificateOf(certname, extensions = {}, more = {}) {
  return { authenticated: 'remote', certname, extensions, ...more };
}

/**
 * Starts one Ruby with Puppet loaded, and gives a function that looks a node up in it. Unless the job says otherwise,
 * that is the lookup for the catalog of an agent's own run, by a terminus that remembers nothing. A job may have:
 *
 * - `facts`, `certificate`, `uuid` and `ip`, as Puppet gives them to a terminus, or null;
 * - `trustedHash`, as the v4 catalog route gives it. With "the fact", it is the fact named `trusted`;
 * - `factsOfSecondLookup`, with which the node is then looked up again, as that route does in another environment;
 * - `instance`, the name of a terminus that lasts from job to job;
 * - `exec`, a program for Puppet's exec terminus to ask instead;
 * - `uid`, the user to be, and `inspects`, to get Ruby's `inspect` of the node too.
 */
export function startTerminus([program, ...args] = ['ruby'], variables = {}) {
  const folder = scratch({ 'environments/agents_choice/.keep': '', 'environments/production/.keep': '' });
  chmodSync(folder, 0o755);
  const settings = [
    ...puppetFolders(folder),
    `--environmentpath=${folder}/environments`,
    // Facter would otherwise run for a lookup without facts.
    ...['--facts_terminus=memory', '--certname=compiler.example.net', '--log_level=warning'],
  ];
  const env = { ...isolatedEnv(), ENCAPI_CONFIG: undefined, ...variables };
  const ruby = spawn(program, [...args, join(ROOT, 'test/support/terminus.rb'), ...settings], { env });
  const errors = text(ruby.stderr);
  const ended = once(ruby, 'close');
  atEnd(() => {
    ruby.stdin.end();
    return ended;
  });
  const lines = createInterface({ input: ruby.stdout })[Symbol.asyncIterator]();
  return async (env, certname = 'a.net', job = {}) => {
    const ownRun = { facts: { clientcert: certname }, certificate: certificateOf(certname), uuid: randomUUID() };
    const whole = { certname, env: { ENCAPI_CONFIG: '/dev/null', ...env }, ...ownRun, ...job };
    ruby.stdin.write(`${JSON.stringify(whole)}\n`);
    for (;;) {
      const { value, done } = await lines.next();
      if (done) throw new Error(`Ruby ended:\n${await errors}`);
      if (!value.startsWith('reply ')) continue;
      const { crash, ...reply } = JSON.parse(value.slice('reply '.length));
      if (crash) throw new Error(crash);
      return reply;
    }
  };
}

export function documentOf(version) {
  return `classes:\n  - roles::web\nparameters:\n  version: ${version}\n  enc_role: ["roles::web"]\n`;
}

/**
 * A stand-in for encapi's side of the terminus's protocol, whose rules read the paths in `reads`. It keeps the requests
 * that it gets. `reply` may answer one itself, and then returns true.
 */
export async function serveRules(reads = {}, { reply, tls } = {}) {
  const stepsOf = (path) => path.split('.').map((step) => (/^-?\d+$/.test(step) ? Number(step) : step));
  const server = { reads, requests: [], sockets: new Set(), version: 1, reply };
  const read = (part) => server.reads[part] ?? [];
  server.url = await serveHttp(async (request, response) => {
    const raw = await text(request);
    const body = raw ? JSON.parse(raw) : undefined;
    const { method, url, headers, socket } = request;
    server.requests.push({ method, url, headers, raw, body, peer: socket.getPeerCertificate?.().subject?.CN });
    server.sockets.add(socket);
    if (server.reply?.(request, response)) return;
    if (url === '/api/v1/fact-paths') {
      const paths = (part) => Object.fromEntries(read(part).map((path) => [path, stepsOf(path)]));
      return void response.end(JSON.stringify({ facts: paths('facts'), trusted: paths('trusted') }));
    }
    const parts = Object.entries(body ?? {});
    if (parts.some(([part, values]) => read(part).some((path) => !Object.hasOwn(values, path))))
      return void response.writeHead(428).end('{"error":"rules read more paths","code":"facts_needed"}');
    if (parts.some(([part, values]) => Object.keys(values).some((path) => !read(part).includes(path))))
      response.setHeader('encapi-unread-facts', '1');
    response.end(documentOf(server.version));
  }, tls);
  return server;
}
