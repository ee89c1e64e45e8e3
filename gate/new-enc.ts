import { optionsFromEnv } from '../client/transport.ts';
import type { EncResult } from '../core/classify/enc-answer.ts';
import type { Doubt } from '../core/gate/unproved.ts';
import { pick } from '../core/values/json.ts';
import type { Variables } from '../io/variables.ts';
import { bundledEnc, EncExecutable } from '../sources/enc-executable.ts';

/** What Puppet will get for a host. */
export type Next = EncResult & { doubts?: Doubt[] };

/** The executable that the compilers will run. */
export interface NewEnc {
  /** The command as the user gave it. */
  command?: string;
  run: (certname: string) => Promise<Next>;
}

/** Runs an ENC that is installed here, with the compiler's own settings. */
export function installedEnc(command: string, env: Variables, timeout?: number): NewEnc {
  const executable = new EncExecutable(command, { env, timeout, asksEncapi: true });
  return {
    command,
    async run(certname) {
      const { result, shellSettings } = await executable.run(certname);
      return {
        ...result,
        doubts: shellSettings ? [{ reason: 'shellSettings', detail: shellSettings.join(', ') }] : [],
      };
    },
  };
}

/** The settings with which `encapi-enc` asks the server that this program asks. */
export function encSettings(env: Variables): Variables {
  const { url, token } = optionsFromEnv(env);
  return {
    ...pick(env, ['ENCAPI_CLASS_PARAMS', 'ENCAPI_PROXY', 'ENCAPI_TIMEOUT', 'ENCAPI_TOKEN_FILE']),
    ENCAPI_CONFIG: '/dev/null',
    ENCAPI_URL: url,
    ENCAPI_TOKEN: token,
    ENCAPI_CACERT: env.ENCAPI_CACERT || env.NODE_EXTRA_CA_CERTS,
  };
}

/** Runs the `encapi-enc` of this package against the server that the gate asks. */
export function packagedEnc(env: Variables, timeout?: number): NewEnc {
  const executable = new EncExecutable(bundledEnc(), { env, timeout });
  const settings = encSettings(env);
  return { run: (certname) => executable.runWith(certname, settings) };
}
