import { tieText } from '../classify/ties.ts';
import { type Node, nameOf } from '../model/records.ts';
import { counted, someOf } from '../text/display.ts';
import { groupBy } from '../values/group-by.ts';
import { isMany } from './brake.ts';
import type { Effects } from './effects.ts';
import type { Step } from './steps.ts';

// Admitted hosts are not records, so a plan mentions them only in its notes.

/** Such a tie is not refused, because anyone can make up a name that meets one. */
function tieNotes(effects: Effects, hosts: Step<Node>[]): string[] {
  const tied = [...effects.newTiesOf(hosts)].flatMap(([node, ties]) => ties.map((tie) => ({ ...node, tie })));
  return Array.from(
    groupBy(tied, ({ tie, role }) => tieText(tie, role)),
    ([text, nodes]) => `for ${someOf(nodes.map(nameOf))}, ${text}; for an admitted host, the first by name wins`,
  );
}

/** What steps do to the hosts that groups have admitted lately. */
export function effectOnAdmitted(effects: Effects, certnames: string[]): { notes: string[]; brake?: string } {
  const refused: string[] = [];
  const reclassed: string[] = [];
  const changed: string[] = [];
  const staying: Step<Node>[] = [];
  const fields = new Set<string>();
  for (const certname of certnames) {
    const before = effects.before.admitted(certname);
    const after = effects.after.admitted(certname);
    if (before && !after) refused.push(certname);
    if (!before || !after) continue;
    const step = { before, after };
    staying.push(step);
    const isMoved = before.role !== after.role || before.placement.environment !== after.placement.environment;
    if (isMoved || effects.changesClasses(step)) reclassed.push(certname);
    else {
      const changes = effects.fields(step);
      if (changes.length > 0) changed.push(certname);
      for (const { field } of changes) fields.add(field);
    }
  }
  const note = (hosts: string[], what: string): string[] =>
    hosts.length > 0
      ? [`${counted(hosts.length, 'host')} admitted in the last day will ${what}: ${someOf(hosts)}`]
      : [];
  const affected = refused.length + reclassed.length;
  const size = refused.length + staying.length;
  return {
    notes: [
      ...note(refused, 'get no answer'),
      ...note(reclassed, 'get another role, environment or classes'),
      ...note(changed, `get other values (${someOf([...fields])})`),
      ...tieNotes(effects, staying),
    ],
    brake: isMany(affected, size)
      ? `this would take away the answer of ${affected} of the ${size} hosts admitted in the last day, or change their role, environment or classes`
      : undefined,
  };
}

/** The run of a deleted node is expected to fail, so a plan says where it will not. */
export function admittedAfterDeletion(effects: Effects, deleted: string[]): string[] {
  const names = effects.after.groups.admitsAny ? deleted.filter((certname) => effects.after.admitted(certname)) : [];
  if (names.length === 0) return [];
  const nodes = counted(names.length, 'deleted node');
  const them = names.length === 1 ? 'it' : 'them';
  return [`${nodes} will get the answer of a group that admits ${them}, and no 404: ${someOf(names)}`];
}
