import { cpSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ENCAPI_ENC, ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, scratchFile, writeFiles } from './files.ts';

export const CONTROL_REPO = join(ROOT, 'examples/control-repo');

/** Settings that keep Puppet out of the machine's own folders. */
export function puppetFolders(folder) {
  return ['confdir', 'vardir', 'logdir', 'rundir', 'codedir', 'ssldir', 'publicdir'].map(
    (name) => `--${name}=${join(folder, name)}`,
  );
}

/** Since Puppet 8, reading a variable that is not set is an error. These settings of puppet.conf allow it again. */
export const LENIENT = 'strict_variables = false\nstrict = warning\n';

export function lenientConfdir() {
  return scratch({ 'puppet.conf': `[server]\n${LENIENT}` });
}

export function deployEnvironments(folder, names) {
  for (const name of names) cpSync(CONTROL_REPO, join(folder, 'environments', name), { recursive: true });
  return join(folder, 'environments');
}

/** The Puppet module, as files of an environment. */
export function moduleFiles() {
  const folder = join(ROOT, 'puppet');
  const files = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return Object.fromEntries(files.map((name) => [`modules/encapi/${name}`, readFileSync(join(folder, name))]));
}

/** Applies a manifest with real Puppet, in an environment of these files. It exits with 2 if it changed something. */
export function applyManifest(manifest, files, { certname = 'compiler.example.net', args = [], env } = {}) {
  const folder = scratch({ [`facts/${certname}.json`]: { name: certname, values: { clientcert: certname } } });
  writeFiles(join(folder, 'environments/production'), { ...files, 'manifests/site.pp': manifest });
  const settings = [
    ...puppetFolders(folder),
    `--environmentpath=${folder}/environments`,
    `--certname=${certname}`,
    // Facter would otherwise look for cloud metadata and resolve host names.
    ...['--facts_terminus=json', `--server_datadir=${folder}`, `--client_datadir=${folder}`],
    ...['--color=false', '--no-report', '--detailed-exitcodes', '--strict=error', '--strict_variables'],
  ];
  return run('puppet', ['apply', ...settings, ...args, `${folder}/environments/production/manifests`], { env });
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

async function inRuby(script, input) {
  const result = await run('ruby', ['-ryaml', '-rjson', '-e', script], { input: JSON.stringify(input) });
  if (result.code !== 0) throw new Error(result.output);
  return result.stdout;
}

/**
 * For each ENC document, Ruby's `inspect` of the classes with their parameters, the environment and the parameters.
 * It leaves out `enc_role` and `enc_env`, and is null for a document that Ruby cannot load. With `sortsNames`, the
 * order of the names of parameters does not count.
 */
export async function inspectInRuby(documents, { sortsNames = false } = {}) {
  const script = `
    named = ->(params) { ${sortsNames ? 'params.transform_keys(&:to_s).sort_by(&:first)' : 'params'} }
    inspected = JSON.parse(STDIN.read.force_encoding('UTF-8')).map do |text|
      document = YAML.safe_load(text, permitted_classes: [Symbol], aliases: true).transform_keys(&:to_s)
      classes = (document['classes'] || []).map { |name, params| [name, named.(params || {})] }
      [classes, document['environment'], named.((document['parameters'] || {}).except('enc_role', 'enc_env'))].inspect
    rescue StandardError
      nil
    end
    print JSON.generate(inspected)`;
  return JSON.parse(await inRuby(script, documents));
}

/**
 * The catalog or the error that real Puppet gives for each `{certname, enc}`.
 * `files` are those of every environment. Where the ENC names none, the agent asks for `agents_choice`.
 */
export async function compileAll(jobs, files, { environments = [], env } = {}) {
  const folder = scratch();
  for (const name of ['agents_choice', 'production', ...environments])
    writeFiles(join(folder, 'environments', name), files);
  const args = [
    join(ROOT, 'test/support/compile.rb'),
    ...puppetFolders(folder),
    `--environmentpath=${folder}/environments`,
    '--no-strict_variables',
    '--strict=warning',
  ];
  const result = await run('ruby', args, { input: JSON.stringify(jobs), env });
  if (result.code !== 0) throw new Error(result.output);
  return JSON.parse(result.stdout);
}

/** What each `notify` of a compiled catalog is called, or the error. */
export function notices({ resources, error }) {
  return error ?? resources.flatMap((resource) => resource.match(/(?<=^Notify\[).*(?=\] \{)/s) ?? []);
}

/** A value for `external_nodes` that prints a file, whatever the certname. */
export function encOfFile(file) {
  return `${scratchFile('enc', '#!/bin/sh\nexec cat "$1"\n')} ${file}`;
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
  return JSON.parse(await inRuby(script, documents), (_key, value) =>
    typeof value?.$float === 'string' ? { $float: Number(value.$float) } : value,
  );
}

/** What `loadInRuby` should give for a value. */
export function asRubyHoldsIt(value) {
  const isFloat = (item) => typeof item === 'number' && (!Number.isInteger(item) || Math.abs(item) >= 1e21);
  return JSON.parse(JSON.stringify(value), (_key, item) => (isFloat(item) ? { $float: item } : item));
}
