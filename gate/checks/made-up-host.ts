import { randomUUID } from 'node:crypto';
import type { Check, CheckOptions } from './check.ts';

/**
 * A host that does not exist must fail. If it gets an answer, an answer for any other host proves nothing.
 * The fallback may pass one on, since encapi marks its answers.
 */
export function madeUpHost({ inspector }: CheckOptions): Check {
  const ask = async (): Promise<string[]> => {
    const certname = `encapi-gate-${randomUUID()}.invalid`;
    const { served, byFallback } = await inspector.lookUp(certname);
    const isAnswered = (await inspector.newEnc?.run(certname))?.kind === 'answer';
    return [
      ...(served ? ['a made-up host gets a classification, not a 404'] : []),
      ...(isAnswered && !byFallback ? ['the new ENC classifies a made-up host, where it should fail'] : []),
    ];
  };
  return { beforeHosts: { name: 'a made-up host', problems: ask } };
}
