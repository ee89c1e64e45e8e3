import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, writeFiles } from './files.ts';

export const CONTROL_REPO = join(ROOT, 'examples/control-repo');

/** Settings that keep Puppet out of the machine's own folders. */
export function puppetFolders(folder) {
  return ['confdir', 'vardir', 'logdir', 'rundir', 'codedir', 'ssldir', 'publicdir'].map(
    (name) => `--${name}=${join(folder, name)}`,
  );
}

export function deployEnvironments(folder, names) {
  for (const name of names) cpSync(CONTROL_REPO, join(folder, 'environments', name), { recursive: true });
  return join(folder, 'environments');
}

/** Compiles and applies a node's catalog with real Puppet, classified by encapi-enc. Facts are left out, for speed. */
export function compile(encapi, certname, { environment = 'production', env } = {}) {
  const folder = scratch();
  const environments = deployEnvironments(folder, new Set(['production', environment]));
  const args = [
    'apply',
    ...puppetFolders(folder),
    `--environmentpath=${environments}`,
    `--environment=${environment}`,
    `--certname=${certname}`,
    '--node_terminus=exec',
    `--external_nodes=${ENCAPI_ENC}`,
    '--color=false',
    '--no-report',
    join(CONTROL_REPO, 'manifests/site.pp'),
  ];
  // Facter would otherwise look for cloud metadata and resolve host names.
  const facts = ['--facts_terminus=json', `--server_datadir=${folder}`, `--client_datadir=${folder}`];
  writeFiles(folder, { [`facts/${certname}.json`]: { name: certname, values: { clientcert: certname } } });
  return run('puppet', [...args, ...facts], { env: { ...encapi.env, ...env } });
}

/** Each document as Puppet's YAML loader reads it. Floats come back as {$float}, so that their type shows. */
export async function loadInRuby(documents) {
  const script = `
    tag = ->(v) { case v
      when Hash then v.to_h { |k, x| [k.is_a?(String) ? k : "not a string: #{k.inspect}", tag.(x)] }
      when Array then v.map(&tag)
      when Float then { '$float' => v.to_s }
      when Symbol then { '$symbol' => v.to_s }
      else v end }
    load = ->(text) { tag.(YAML.safe_load(text, permitted_classes: [Symbol], aliases: true)) rescue { '$error' => $!.class.name } }
    print JSON.generate(JSON.parse(STDIN.read.force_encoding('UTF-8')).map(&load))`;
  const result = await run('ruby', ['-ryaml', '-rjson', '-e', script], { input: JSON.stringify(documents) });
  if (result.code !== 0) throw new Error(result.output);
  return JSON.parse(result.stdout, (_key, value) =>
    typeof value?.$float === 'string' ? { $float: Number(value.$float) } : value,
  );
}

/** What `loadInRuby` should give for a value. */
export function asRubyHoldsIt(value) {
  const isFloat = (item) => typeof item === 'number' && (!Number.isInteger(item) || Math.abs(item) >= 1e21);
  return JSON.parse(JSON.stringify(value), (_key, item) => (isFloat(item) ? { $float: item } : item));
}
