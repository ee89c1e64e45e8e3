import { randomUUID } from 'node:crypto';
import { runEnc } from '../enc-executable.ts';
import { lookUp } from '../host.ts';
import type { Check, CheckOptions } from './check.ts';

/** A host that does not exist must fail. If it gets an answer, an answer for any other host proves nothing. */
export function madeUpHost({ client, executables }: CheckOptions): Check {
  const ask = async (): Promise<string[]> => {
    const certname = `encapi-gate-${randomUUID()}.invalid`;
    const problems: string[] = [];
    const { served, byFallback } = await lookUp(client, certname);
    if (served || byFallback) problems.push('a made-up host gets a classification, not a 404');
    if (executables && (await runEnc(executables, 'new', certname)).kind === 'answer') {
      problems.push('the new ENC classifies a made-up host, where it should fail');
    }
    return problems;
  };
  return { beforeHosts: { name: 'a made-up host', problems: ask } };
}
