import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { expect } from 'vitest';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { scratch, scratchFile } from './files.ts';
import { compileAll } from './puppet.ts';

/** The gate's report, with each group as sorted lines of `hosts: cause`. */
export async function gate(encapi, ...flags) {
  const { code, stdout, stderr } = await encapi.cli('gate', '--json', '--retries', '0', ...flags);
  expect(stdout, stderr).not.toBe('');
  const report = JSON.parse(stdout);
  expect(code).toBe(report.open ? 0 : 1);
  const causes = (group) =>
    report[group].map(({ cause, examples }) => `${examples.map(({ host }) => host)}: ${cause}`).sort();
  return {
    ...report,
    raw: report,
    failing: report.failing.map(({ host }) => host),
    differences: causes('differences'),
    broken: causes('broken_today'),
    notProved: causes('not_proved'),
    waived: causes('waived'),
    harmless: causes('harmless'),
  };
}

/** Runs an import and applies what it prints. */
export async function importAndApply(encapi, ...args) {
  const imported = await encapi.cli('import', ...args);
  expect(imported.code, imported.stderr).toBe(0);
  const applied = await encapi.cli('apply', scratchFile('inventory.yaml', imported.stdout), '--allow-mass-change');
  expect(applied.code, applied.output).toBe(0);
  return imported;
}

export function hostsFile(hosts) {
  return scratchFile('hosts.txt', hosts.join('\n'));
}

/** An ENC that prints a file for each host, and fails for any other. `folder` holds the files. */
export function encOfDocuments(documents) {
  const folder = scratch({ ...documents, enc: '#!/bin/sh\nexec cat "$(dirname "$0")/$1"\n' });
  return { folder, command: join(folder, 'enc'), hosts: hostsFile(Object.keys(documents)) };
}

/** Values for `external_nodes` that ask a Cobbler, one for each kind of script. */
export function cobblerScripts(url) {
  const passthrough = scratchFile('enc', `#!/bin/sh\nexec curl -sf "${url}/cblr/svc/op/puppet/hostname/$1"\n`);
  return { passthrough, reshape: `${join(ROOT, 'test/support/reshape.py')} ${passthrough}` };
}

/** The hosts whose run differs when real Puppet changes from the `old` ENC to encapi-enc, and all their catalogs. */
export async function inPuppet(encapi, old, hosts, files, { next = ENCAPI_ENC, env = encapi.env } = {}) {
  const jobs = [old, next].flatMap((enc) => hosts.map((certname) => ({ certname, enc })));
  const catalogs = await compileAll(jobs, files, { environments: ['testing', 'staging'], env });
  const byHost = (offset) => Object.fromEntries(hosts.map((host, index) => [host, catalogs[offset + index]]));
  const [before, after] = [byHost(0), byHost(hosts.length)];
  const run = ({ environment, resources, edges, error }) => (error ? 'fails' : { environment, resources, edges });
  return {
    before,
    after,
    changed: hosts.filter((host) => !isDeepStrictEqual(run(before[host]), run(after[host]))).sort(),
  };
}

/** A folder of facts as Puppet caches them. */
export function factsFolder(hosts, values = {}) {
  return scratch(
    Object.fromEntries(hosts.map((name) => [`${name}.json`, { name, values: { clientcert: name, ...values } }])),
  );
}
