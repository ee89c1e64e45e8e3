import { randomUUID } from 'node:crypto';
import { madeUpName } from '../../core/gate/made-up-name.ts';
import { counted, printable, someOf } from '../../core/text/display.ts';
import type { Check, CheckOptions } from './check.ts';

/**
 * A host that does not exist must fail. If it gets an answer, an answer for any other host proves nothing.
 * The fallback and a catch-all may give one, since encapi marks their answers. The verdict names hosts that are only admitted.
 */
export function madeUpHost({ inspector }: CheckOptions): Check {
  const admitted = new Map<string, string[]>();
  let catchAll: string | undefined;
  const ask = async (): Promise<string[]> => {
    const certname = madeUpName(randomUUID());
    const { served, byFallback, admittedBy } = await inspector.lookUp(certname);
    const isAnswered = (await inspector.newEnc?.run(certname))?.kind === 'answer';
    catchAll = admittedBy;
    if (admittedBy) return [];
    return [
      ...(served ? ['a made-up host gets a classification, not a 404'] : []),
      ...(isAnswered && !byFallback ? ['the new ENC classifies a made-up host, where it should fail'] : []),
    ];
  };
  return {
    beforeHosts: { name: 'a made-up host', problems: ask },
    differences({ certname, admittedBy, declared }) {
      if (admittedBy && !declared && !admitted.get(admittedBy)?.push(certname)) admitted.set(admittedBy, [certname]);
      return [];
    },
    assumptions: () =>
      [
        ...(catchAll
          ? [`group ${catchAll} is meant as a catch-all, so that a missing node gets its answer and no 404`]
          : []),
        ...Array.from(
          admitted,
          ([group, hosts]) =>
            `${counted(hosts.length, 'host')} that group ${group} admits (${someOf(hosts.sort())}) need not be listed`,
        ),
      ].map(printable),
  };
}
