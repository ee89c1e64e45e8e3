import { execFile } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { rubyCommand, rubyVariables } from '../../io/ruby.ts';
import type { Variables } from '../../io/variables.ts';

/** Paths of PEM files. */
export interface TlsFiles {
  ca?: string;
  cert?: string;
  key?: string;
}

const REMEDY = 'give --puppet-cert, --puppet-key and --puppet-ca';

async function filesOfThisHost(confdir: string | undefined, env: Variables): Promise<TlsFiles> {
  const args = [
    createRequire(import.meta.url).resolve('#puppet-certificate'),
    ...(confdir ? [`--confdir=${confdir}`] : []),
  ];
  try {
    return JSON.parse((await promisify(execFile)(rubyCommand(env), args, { env: rubyVariables(env) })).stdout);
  } catch {
    throw new Error(`Puppet cannot be run here to find this host's certificate; ${REMEDY}`);
  }
}

/** The files that were given, and for the others those of this host's Puppet certificate. */
export async function withHostsCertificate(
  given: TlsFiles,
  confdir: string | undefined,
  env: Variables,
): Promise<TlsFiles> {
  const hasPair = Boolean(given.cert || given.key);
  if (given.ca && hasPair) return given;
  const { ca, cert, key } = await filesOfThisHost(confdir, env);
  const files = { ...(hasPair ? given : { cert, key }), ca: given.ca ?? ca };
  for (const path of Object.values(files)) {
    try {
      if (path) accessSync(path, constants.R_OK);
    } catch {
      throw new Error(`${path} cannot be read; run the gate as a user who may read it, or ${REMEDY}`);
    }
  }
  return files;
}
