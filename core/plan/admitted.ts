import { counted, someOf } from '../text/display.ts';
import { isMany } from './brake.ts';
import type { Effects } from './effects.ts';

/** What steps do to the hosts that groups have admitted lately. Those are no records, so a plan has only notes of them. */
export function effectOnAdmitted(effects: Effects, certnames: string[]): { notes: string[]; brake?: string } {
  const [refused, reclassed, changed]: [string[], string[], string[]] = [[], [], []];
  let size = 0;
  for (const certname of certnames) {
    const [before, after] = [effects.before.admitted(certname), effects.after.admitted(certname)];
    if (!before) continue;
    size++;
    const isMoved = before.role !== after?.role || before.placement.environment !== after.placement.environment;
    if (!after) refused.push(certname);
    else if (isMoved || effects.changesClasses({ before, after })) reclassed.push(certname);
    else if (effects.fields({ before, after }).length > 0) changed.push(certname);
  }
  const note = (hosts: string[], what: string): string[] =>
    hosts.length > 0
      ? [`${counted(hosts.length, 'host')} admitted in the last day will ${what}: ${someOf(hosts)}`]
      : [];
  const affected = refused.length + reclassed.length;
  return {
    notes: [
      ...note(refused, 'get no answer'),
      ...note(reclassed, 'get another role, environment or classes'),
      ...note(changed, 'get other values'),
    ],
    brake: isMany(affected, size)
      ? `this would take away the answer of ${affected} of the ${size} hosts admitted in the last day, or change their role, environment or classes`
      : undefined,
  };
}
