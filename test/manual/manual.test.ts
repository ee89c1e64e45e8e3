import { chmodSync, cpSync, existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, utimesSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { json } from 'node:stream/consumers';
import { parseEnv } from 'node:util';
import { load } from 'js-yaml';
import { expect, onTestFinished, test } from 'vitest';
import { Cluster } from '../../api/private-postgres/cluster.ts';
import { PuppetCa } from '../../bench/puppet-ca.ts';
import { ENCAPI, ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { spawnServer } from '../../scripts/server-process.ts';
import { cli, startEncapi, TOKEN } from '../support/encapi.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { codeBlocks, commandsOf, openTerminal, usersVariables } from '../support/manual.ts';
import { describeWith, succeed, which } from '../support/programs.ts';
import { compileAll, notices, puppetFolders } from '../support/puppet.ts';
import { deadUrl, puppetDbHandler, serveHttp } from '../support/stand-ins.ts';
import { TOFU } from '../support/tofu.ts';

// These tests type the commands of README.md and docs/cutover.md as they stand in the Markdown.

const PROVIDERS = join(ROOT, '.tools/providers');

function unknownBlock({ language, text }) {
  return new Error(`this test does not know how to treat the block:\n\`\`\`${language}\n${text}\`\`\``);
}

/** Refuses a command that names a path outside `root` or an address of no stand-in, or installs, or would never end. */
function confined(command, root) {
  const places = command.match(/(?<![\w./-])[/~][^\s'"]*|\w+:\/\/[^\s'"]*/g) ?? [];
  const outside = places.filter(
    (place) => !place.startsWith(`${root}/`) && !/^https?:\/\/127\.0\.0\.1:\d+$/.test(place),
  );
  if (outside.length > 0 || /\bsudo\b|\bserve\b|\bnpm (?!run demo$)/.test(command))
    throw new Error(`this test does not know how to run: ${command}`);
  return command;
}

/** A copy of the checkout that counts as installed and built, so that the README's commands write nothing here. */
async function builtClone() {
  const clone = scratch();
  const listed = await succeed('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], { cwd: ROOT });
  for (const path of [...listed.split('\0'), 'dist'].filter((each) => each && existsSync(join(ROOT, each))))
    cpSync(join(ROOT, path), join(clone, path), { recursive: true, verbatimSymlinks: true });
  symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  // setup.sh would run `npm ci` on the linked node_modules if the lock file looked newer than they are.
  utimesSync(join(clone, 'package-lock.json'), 0, 0);
  writeFiles(clone, { 'dist/.built': '' });
  // setup.sh rewrites .tools/tofu.rc, which other tests are reading, so the clone has a .tools of its own.
  mkdirSync(join(clone, '.tools'));
  symlinkSync(PROVIDERS, join(clone, '.tools/providers'));
  return clone;
}

/** Runs the server in the background, and gives the `export` lines that it prints for the second terminal. */
async function startInBackground(command, folder, env) {
  const ENCAPI_DATA_DIR = scratch();
  // As root, Postgres runs as another user, who has to get through.
  chmodSync(ENCAPI_DATA_DIR, 0o711);
  onTestFinished(() => new Cluster(ENCAPI_DATA_DIR, process.env).stop('immediate').catch(() => {}));
  const server = await spawnServer({ ...env, ENCAPI_DATA_DIR }, ['sh', '-c', `cd "$0" && exec ${command}`, folder]);
  onTestFinished(() => server.stop());
  await expect.poll(server.output).toContain('Routes');
  return server.output().match(/export .*/g);
}

describeWith([...TOFU, PROVIDERS, 'curl', 'git', 'bash'], 'README.md', () => {
  test('has commands that print what it shows when they are typed in order (npm test is skipped)', async () => {
    const clone = await builtClone();
    // Without `npm start`, a command must fail rather than ask the default URL.
    const env = { ...usersVariables(), ENCAPI_URL: await deadUrl() };
    const terminal = openTerminal(clone, env);
    const [skipped, shownFiles, shownOutputs] = [[], [], []];
    let last = null;

    for (const block of codeBlocks('README.md')) {
      const file = block.text.match(/^# (examples\/\S+)\n/)?.[1];
      if (block.language === 'sh') {
        for (const command of commandsOf(block.text)) {
          last = null;
          if (command === 'npm test') {
            skipped.push(command);
            console.warn(`Skipped "${command}" in README.md: it cannot run itself`);
          } else if (command === 'npm start') {
            const exports = await startInBackground(command, clone, env);
            expect(exports).toHaveLength(2);
            for (const line of exports) await terminal.type(line);
          } else last = await terminal.type(confined(command, clone));
        }
      } else if (block.language === 'yaml' && file) {
        expect(block.text).toBe(readFileSync(join(ROOT, file), 'utf8'));
        shownFiles.push(file);
      } else if (['text', 'yaml'].includes(block.language) && last) {
        expect(block.text, `the output of ${last.command}`).toBe(last.output);
        shownOutputs.push(last.command);
      } else throw unknownBlock(block);
    }

    expect(skipped).toEqual(['npm test']);
    expect(shownFiles).toHaveLength(1);
    expect(shownOutputs).toEqual([expect.stringMatching(/-enc /)]);
    expect(terminal.printedBy(/run demo/)).toEqual([expect.stringContaining('GATE OPEN')]);
    expect(terminal.printedBy(/tofu apply/)).toEqual([expect.stringContaining('Apply complete')]);
    expect(terminal.printedBy(/ gate /)).toEqual([expect.stringContaining('GATE OPEN')]);
  });
});

const OLD_ANSWERS = {
  'web01.example.net': 'classes: {base: , roles::web: {port: 8443}}\nenvironment: production\nparameters: {rack: b2}\n',
  'db01.example.net': 'classes: [roles::db]\nenvironment: staging\nparameters: {timeout: 30.0, backup: no}\n',
};
const HOSTS = Object.keys(OLD_ANSWERS);

const CONTROL_REPO = {
  'modules/base/manifests/init.pp': 'class base { notify { "rack ${rack}": } }',
  'modules/roles/manifests/web.pp': 'class roles::web ($port = 80) { notify { "port ${port}": } }',
  'modules/roles/manifests/db.pp': 'class roles::db { notify { "${environment}, ${timeout}, ${backup}": } }',
};

/** A compiler in a temporary folder that uses an old classifier, and the operator's repository on it. */
function compilerBeforeCutover() {
  const root = scratch();
  const [confdir, repository] = [join(root, 'etc/puppetlabs/puppet'), join(root, 'home/inventory')];
  const oldEnc = `#!/bin/sh\nexec cat "${scratch(OLD_ANSWERS)}/$1"\n`;
  const folders = [...puppetFolders(join(root, 'var')).filter((flag) => !/confdir/.test(flag)), `--confdir=${confdir}`];
  writeFiles(confdir, {
    // Between the import and the end of the first gate, each answer has a parameter more, which no catalog shows.
    'node.rb': `#!/bin/sh\n[ -s ${repository}/inventory.yaml ] && [ ! -e ${root}/gated ] && gained='unread: 1, '
      sed "s/parameters: {/&$gained/" "${scratch(OLD_ANSWERS)}/$1"\n`,
    'puppet.conf': `[main]\ncertname = compiler.example.net
ssldir = ${confdir}/ssl
[server]\nnode_terminus = exec\nexternal_nodes = ${confdir}/node.rb\n`,
  });
  for (const folder of ['production', 'staging'].map((name) => `etc/puppetlabs/code/environments/${name}`))
    writeFiles(join(root, folder), CONTROL_REPO);
  writeFiles(join(root, 'home/puppet'), CONTROL_REPO);
  writeFiles(repository, { 'old-enc': oldEnc, 'hosts.txt': HOSTS.join('\n'), 'waivers.yaml': '[]\n' });

  const bin = writeFiles(join(root, 'opt/puppetlabs/bin'), {
    // Real Puppet, kept out of this machine's own folders.
    puppet: `#!/bin/sh\nexec ${which('puppet')} "$@" ${folders.join(' ')}\n`,
    // No Puppet Server runs here. A restart notes the settings with which one would start.
    systemctl: `#!/bin/sh\n[ "$*" = 'restart puppetserver' ] || exit 1
      cd ${root}/restarts && count=$(ls | wc -l) &&
      puppet config print --section server node_terminus external_nodes >$((count))\n`,
  });
  mkdirSync(join(root, 'restarts'));
  symlinkSync(ENCAPI, join(bin, 'encapi'));
  symlinkSync(ENCAPI_ENC, join(bin, 'encapi-enc'));
  const restarts = () =>
    readdirSync(join(root, 'restarts')).map((name) => {
      const lines = readFileSync(join(root, 'restarts', name), 'utf8').trim();
      return Object.fromEntries(lines.split('\n').map((line) => line.split(' = ')));
    });
  return { root, repository, bin, restarts };
}

/** Stands in for a Puppet Server whose `external_nodes` is `enc`. Its catalogs have the classes of the answer. */
async function servePuppetServer(enc, env, { cert, key }, ca) {
  const tls = { cert: readFileSync(cert), key: readFileSync(key), ca: readFileSync(ca), requestCert: true };
  return serveHttp(async (request, response) => {
    const { code, stdout } = await run(enc, [(await json(request)).certname], { env });
    const { classes, environment } = (code === 0 && load(stdout)) || {};
    if (!classes) return void response.writeHead(500).end(`Failed to find it via exec: ${stdout}`);
    const resources = (Array.isArray(classes) ? classes : Object.keys(classes)).map((title) => ({
      type: 'Class',
      title,
    }));
    response.end(JSON.stringify({ catalog: { environment, resources } }));
  }, tls);
}

function localize(text, standIns) {
  const keys = Object.keys(standIns).map((key) => key.replace(/[$.{}]/g, '\\$&'));
  return text.replace(new RegExp(keys.join('|'), 'g'), (key) => standIns[key]);
}

/** The steps of a Woodpecker or GitHub Actions file, or none if the block is neither. */
function ciSteps({ language, text }) {
  const { steps = [], jobs = {} } = (language === 'yaml' && load(text)) || {};
  return [...steps, ...Object.values(jobs).flatMap((job) => job.steps)].map((step) => ({
    variables: step.environment ?? step.env ?? {},
    commands: commandsOf(step.commands?.join('\n') ?? step.run ?? ''),
  }));
}

describeWith([...TOFU, 'puppet', 'ruby', 'curl', 'openssl', 'bash'], 'docs/cutover.md', () => {
  test('takes a compiler from its old classifier to encapi, and back', async () => {
    const { root, repository, bin, restarts } = compilerBeforeCutover();
    const ca = await PuppetCa.create(join(root, 'etc/puppetlabs/puppet/ssl'));
    await ca.issue('encapi.example.net', { altNames: 'IP:127.0.0.1' });
    const compiler = await ca.issue('compiler.example.net', { altNames: 'IP:127.0.0.1' });
    const spare = await ca.issue('spare.example.net', { altNames: 'IP:127.0.0.1' });
    writeFiles(join(root, 'etc/puppetlabs/puppetserver/ca'), {
      'ca_crl.pem': readFileSync(ca.crl),
      [`signed/${HOSTS[0]}.pem`]: readFileSync((await ca.issue(HOSTS[0])).cert),
    });
    cpSync(ca.bundle, join(repository, 'puppet-ca.pem'));
    const [serverSettings, ...blocks] = codeBlocks('docs/cutover.md');
    const encapi = await startEncapi(
      parseEnv(confined(serverSettings.text.replaceAll('=/etc/', `=${root}/etc/`), root)),
    );
    const created = await cli(['token', 'create', 'ci', '--scope', 'read'], {
      env: { ...encapi.env, ENCAPI_CACERT: ca.bundle },
    });
    const secrets = { encapi_read_token: created.stdout.trim() };
    const facts = { kernel: 'Linux', trusted: { extensions: {}, external: {} } };
    const known = HOSTS.map((certname) => ({ certname, facts_environment: 'production', facts }));
    // If the runbook forgets to name the server, a command must fail rather than ask a default URL.
    const nowhere = await deadUrl();
    const compilersEnv = {
      ENCAPI_CONFIG: scratchFile('enc.conf', `ENCAPI_URL=${nowhere}\n. ${root}/etc/encapi/enc.conf\n`),
    };
    const [repointed, rolledBack] = ['opt/bin/encapi-enc', 'etc/puppetlabs/puppet/node.rb'].map((to) => join(root, to));
    const withoutOperatorsSettings = 'env -u ENCAPI_URL -u ENCAPI_WRITE_TOKEN ';
    const standIns = {
      '/etc/': `${root}/etc/`,
      '/opt/': `${root}/opt/`,
      'https://encapi.example.net': encapi.url,
      'http://localhost:8080': await serveHttp(puppetDbHandler(known)),
      'https://compiler.example.net:8140': await servePuppetServer(rolledBack, {}, compiler, ca.bundle),
      'https://spare.example.net:8140': await servePuppetServer(repointed, compilersEnv, spare, ca.bundle),
      'your-write-token': TOKEN,
      '${{ secrets.ENCAPI_TOKEN }}': TOKEN,
      'sudo -u puppet ': withoutOperatorsSettings,
      'sudo ': withoutOperatorsSettings,
      // It would need a package registry. test/on-request/package.test.ts installs the package.
      'npm ci': `mkdir -p node_modules/.bin && ln -s ${bin}/encapi node_modules/.bin/`,
    };
    const local = (text) => confined(localize(text, standIns), root);

    const env = { ...usersVariables(), ENCAPI_URL: nowhere };
    const terminal = openTerminal(repository, { ...env, ...compilersEnv, PATH: bin + delimiter + process.env.PATH });
    const ciReports = [];

    for (const block of blocks) {
      const steps = ciSteps(block);
      if (block.language === 'sh') {
        for (const command of commandsOf(block.text)) await terminal.type(local(command));
        if (block.text.includes('--new-server')) writeFiles(root, { gated: '' });
      } else if (steps.length > 0) {
        const [checkout, GITHUB_STEP_SUMMARY] = [scratch({ 'package.json': {} }), scratchFile('summary.md', '')];
        for (const name of ['old-enc', 'hosts.txt', 'inventory.yaml', 'waivers.yaml', 'puppet-ca.pem'])
          cpSync(join(repository, name), join(checkout, name));
        let printed = '';
        for (const { variables, commands } of steps) {
          const given = Object.fromEntries(
            Object.entries(variables).map(([name, value]) => [name, secrets[value.from_secret] ?? local(value)]),
          );
          const runner = openTerminal(checkout, { ...env, GITHUB_STEP_SUMMARY, ...given });
          for (const command of commands) printed += (await runner.type(local(command))).stdout;
        }
        ciReports.push(printed + readFileSync(GITHUB_STEP_SUMMARY, 'utf8'));
      } else throw unknownBlock(block);
    }

    const open = expect.stringContaining('GATE OPEN');
    expect(ciReports).toEqual([open, open]);
    expect(terminal.printedBy(/encapi validate/)).toHaveLength(1);
    expect(terminal.printedBy(/gate .*--new-server/)).toEqual([open]);
    expect(terminal.printedBy(/enc --check/)).toEqual([expect.stringContaining('puppet.conf points here')]);
    const [firstGate] = await encapi.sql('select report from audit.gate_results order by id');
    expect(firstGate.report).toMatchObject({ open: true, compiled_hosts: HOSTS.length, harmless: [{ hosts: 2 }] });

    expect(restarts()).toEqual([repointed, rolledBack].map((to) => ({ node_terminus: 'exec', external_nodes: to })));
    expect(terminal.printedBy(/config print/)).toEqual([`${rolledBack}\n`]);

    const jobs = [repointed, rolledBack].flatMap((enc) => HOSTS.map((certname) => ({ certname, enc })));
    const catalogs = await compileAll(jobs, CONTROL_REPO, { environments: ['staging'], env: compilersEnv });
    const [throughEncapi, throughOldEnc] = [catalogs.slice(0, HOSTS.length), catalogs.slice(HOSTS.length)];
    expect(throughEncapi.map(notices)).toEqual([['port 8443', 'rack b2'], ['staging, 30.0, false']]);
    expect(throughEncapi).toEqual(throughOldEnc);
  });
});
