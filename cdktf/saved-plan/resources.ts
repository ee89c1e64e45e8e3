import { nameFieldOf, PLACEHOLDER, setOfResource } from '../../core/codec/hcl.ts';
import { type AnyRecord, changedFields, parameterOfField } from '../../core/model/field-changes.ts';
import { NO_HOSTS } from '../../core/model/impact.ts';
import { declaredEnvironment } from '../../core/model/placement.ts';
import { DEFINITION_KINDS, type Node } from '../../core/model/records.ts';
import { keyOf } from '../../core/model/resources.ts';
import { LATE } from '../../core/model/tagged.ts';
import { hostsOfEntry, withoutValue } from '../../core/plan/host-lines.ts';
import { changesLayers, jointLines, type Pending, pendingOf } from '../../core/plan/joint-effect.ts';
import { actionOf, deletedNames, nameOfStep } from '../../core/plan/steps.ts';
import { planTitle, Summary, verbOf } from '../../core/plan/summary.ts';
import type { HostsByImpact } from '../../core/schemas/stacks.ts';
import { printable } from '../../core/text/display.ts';
import { isJsonObject, type Json, type JsonObject } from '../../core/values/json.ts';
import { RESOURCES, type Resource } from '../../provider/schema.ts';
import type { PlannedDeletion } from '../../provider/state.ts';
import type { PlanJson, ResourceChange, StackPlan } from './stacks.ts';

// Sums up what the provider's resources in a saved plan do to hosts.

type Impact = keyof HostsByImpact;
type Lines = Record<string, string[]>;

interface Planned extends Pending {
  resource: Resource;
  name: string;
  key: string;
  /** Missing in a deletion. `LATE` stands for each unknown value. */
  after?: JsonObject;
  /** What the server has said of its deletion, if that is known. */
  deletion?: PlannedDeletion;
  /** Set for a deletion if another address creates the resource again. */
  isHandedOver?: boolean;
}

function withLate(value: Json | undefined, unknown: Json | undefined): Json {
  if (unknown === true) return LATE;
  if (Array.isArray(unknown) && Array.isArray(value)) return value.map((item, index) => withLate(item, unknown[index]));
  if (!isJsonObject(unknown) || !isJsonObject(value)) return value ?? null;
  return {
    ...value,
    ...Object.fromEntries(Object.entries(unknown).map(([key, its]) => [key, withLate(value[key], its)])),
  };
}

function plannedOf({ mode, type = '', change }: ResourceChange): Planned[] {
  const resource = RESOURCES[type];
  if (!resource || mode !== 'managed') return [];
  const isForgotten = change.actions.join() === 'forget';
  const before = (change.before ?? undefined) as JsonObject | undefined;
  const after = isForgotten
    ? before
    : ((withLate(change.after as Json, change.after_unknown) ?? undefined) as JsonObject | undefined);
  const nameField = nameFieldOf(resource.kind);
  const name = String(
    [after?.[nameField], before?.[nameField]].find((each) => each && each !== LATE) ?? '(known after apply)',
  );
  const [was, is] = [before, after].map((side) => {
    const written =
      side && Object.fromEntries(resource.argumentNames.map((argument) => [argument, side[argument] ?? null]));
    return (
      written && setOfResource(resource.kind, { ...written, ...(written[nameField] === LATE && { [nameField]: name }) })
    );
  });
  const stack = resource.kind === 'stack' ? name : after?.stack;
  const pending = pendingOf(was, is, typeof stack === 'string' && stack !== LATE ? stack : null);
  return [{ ...pending, resource, name, key: keyOf(resource.kind, name), after }];
}

/** Each host with the most dangerous impact that any resource has on it. */
class Hosts {
  readonly byName = new Map<string, { impact: Impact; lines: Set<string> }>();
  /** Those that a resource only counts. */
  readonly unnamed = { ...NO_HOSTS };

  add(impact: Impact, name: string, lines: string[] = []): void {
    const host = this.byName.get(name) ?? { impact, lines: new Set() };
    const order: Impact[] = ['deleted', 'added', 'reclassified', 'loses_parameters', 'changed'];
    if (order.indexOf(impact) < order.indexOf(host.impact)) host.impact = impact;
    for (const line of lines) host.lines.add(withoutValue(line));
    this.byName.set(name, host);
  }

  addEntries(entries: Json | undefined, impactOf: (lines: string[]) => Impact): void {
    for (const [key, lines] of isJsonObject(entries) ? Object.entries(entries as Lines) : []) {
      const { names, more } = hostsOfEntry(key);
      for (const name of names) this.add(impactOf(lines), name, lines);
      this.unnamed[impactOf(lines)] += more;
    }
  }
}

function impactOfValues(lines: string[]): Impact {
  return lines.some((line) => line.startsWith('loses ')) ? 'loses_parameters' : 'changed';
}

function impactOfJoint(lines: string[]): Impact {
  return lines.every((line) => /^(?:\w+ params|changes classes)\./.test(line)) ? impactOfValues(lines) : 'reclassified';
}

/** The attributes leave out the values of a node's own parameters, which tofu's diff shows. */
function ownChanges(before: Node, after: Node, late: string[] = []): string[] {
  const valuesOf = ({ params, classes }: Node): AnyRecord => ({ params, classes });
  const known = changedFields(valuesOf(before), valuesOf(after)).filter(
    (change) =>
      change.after !== undefined && parameterOfField(change.field) !== undefined && !late.includes(change.field),
  );
  return [...known.map((change) => `${verbOf(change)} ${change.field}`), ...late.map((field) => `may change ${field}`)];
}

/** `isMoving` says whether a node only goes from one resource to another. */
function addHostsOf(planned: Planned, hosts: Hosts, isMoving: (certname: string) => boolean): void {
  const { steps, after: attributes, name, resource, lateFields, deletion } = planned;
  const mayBeDeleted = attributes?.deleted_hosts === LATE;
  const deleted = attributes
    ? ((attributes.deleted_hosts ?? []) as string[])
    : (deletion?.deleted ?? steps.node.map(nameOfStep));
  const inDoubt = resource.kind === 'node' ? [name] : deletedNames(steps.node);
  for (const certname of mayBeDeleted ? inDoubt : deleted) {
    if (!isMoving(certname))
      hosts.add('deleted', certname, mayBeDeleted ? ['unless an unknown certname turns out to be this'] : []);
  }
  hosts.addEntries(deletion?.reclassified ?? attributes?.reclassified_hosts, () => 'reclassified');
  hosts.addEntries(deletion?.changed ?? attributes?.changed_hosts, impactOfValues);
  hosts.addEntries(attributes?.added_hosts, () => 'added');
  // A new resource may take over a host that exists.
  const isNew = (certname: string): boolean =>
    resource.kind === 'node'
      ? !attributes?.take_from
      : attributes?.added_hosts === LATE || hosts.byName.get(certname)?.impact === 'added';
  for (const { before, after } of steps.node) {
    if (!after || after.certname === PLACEHOLDER) continue;
    const { certname, role, placement } = after;
    const own = before ? ownChanges(before, after, lateFields.get(certname)) : [];
    if (own.length > 0) hosts.add('changed', certname, own);
    if (!before && isNew(certname) && !isMoving(certname))
      hosts.add('added', certname, [`role: ${role}`, `environment: ${declaredEnvironment(placement)}`]);
  }
}

function hostsOf(all: Planned[]): Hosts {
  const hosts = new Hosts();
  const steps = all.flatMap((planned) => planned.steps.node);
  const declared = new Set(steps.flatMap(({ after }) => after?.certname ?? []));
  const givenUp = new Set(deletedNames(steps));
  for (const planned of all) {
    if (!planned.isHandedOver)
      addHostsOf(planned, hosts, (certname) => declared.has(certname) && givenUp.has(certname));
  }
  for (const layers of all.filter(changesLayers)) {
    for (const nodes of all)
      if (nodes !== layers && nodes.after) hosts.addEntries(jointLines(nodes, layers), impactOfJoint);
  }
  return hosts;
}

function remarksOn(all: Planned[]): string[] {
  const isOpen = all.some(({ after }) => after?.changed_hosts === LATE);
  const removed = all.filter(
    ({ after, deletion, isHandedOver, steps, resource }) =>
      !after &&
      !deletion &&
      !isHandedOver &&
      (steps.group.length > 0 || (resource.kind === 'stack' && steps.role.length > 0)),
  );
  const names = removed.map(({ key }) => key).join(', ');
  return [
    ...(names
      ? [
          `Not listed here: the hosts that lose values or classes with ${names}. To list them, give encapi show-plan the saved plan itself.`,
        ]
      : []),
    ...(isOpen
      ? [
          'Values that may be unknown are not compared here. The apply deletes or reclassifies no host that the plan does not name.',
        ]
      : []),
  ];
}

/** Undefined if the plan has no resource of the provider. */
export function resourcesPlan(plan: PlanJson): StackPlan | undefined {
  const listed = (plan.resource_changes ?? []).flatMap(plannedOf);
  const declared = new Set(listed.filter(({ after }) => after).map(({ key }) => key));
  const deletions = new Map(plan.deletions.map((deletion) => [deletion.resource, deletion]));
  const all = listed.map((each) =>
    each.after ? each : { ...each, deletion: deletions.get(each.key), isHandedOver: declared.has(each.key) },
  );
  const [first] = all;
  if (!first) return undefined;
  const title = all.length === 1 && first.resource.kind === 'stack' ? planTitle(first.name) : 'encapi plan';
  const hosts = hostsOf(all);
  const summary = new Summary();
  const counts = { ...hosts.unnamed };
  const text: string[] = [];
  for (const impact of Object.keys(counts) as Impact[]) {
    for (const [name, host] of [...hosts.byName].filter(([, its]) => its.impact === impact).sort()) {
      const lines = [...host.lines];
      counts[impact]++;
      summary.addInWords(impact, name, lines);
      const sign = { deleted: '-', added: '+' }[impact as string] ?? '~';
      text.push(printable(`${sign} ${name}${lines.length > 0 ? `: ${lines.join(', ')}` : ''}`));
    }
  }
  for (const kind of [...DEFINITION_KINDS, 'group'] as const) {
    for (const step of all.flatMap(({ steps }) => steps[kind]))
      summary.add({ kind, name: nameOfStep(step), action: actionOf(step), fields: [] });
  }
  const remarks = remarksOn(all);
  const isSilent = text.length === 0 && remarks.length > 0;
  return {
    text: [...text, ...remarks].join('\n') || "No host's answer changes.",
    markdown: summary.markdown(title, isSilent ? undefined : counts, remarks),
  };
}
