import type { Path, Problem } from '../errors/problem.ts';
import { asSent } from '../model/class-parameters.ts';
import type { Node } from '../model/records.ts';
import { counted, someOf } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import { own } from '../values/json.ts';
import type { Value } from '../values/value.ts';
import type { Layer } from './resolve.ts';

// A tie is two layers of one priority that give a node different values for one key, which the node does not set itself.

export interface Tie {
  /** Such as `params`, `region` or `classes`, `ntp`, `servers`. */
  key: string[];
  /** The one that wins comes first. It is always a group. */
  layers: [Layer, Layer];
}

type TiedNode = Pick<Node, 'certname' | 'role' | 'params' | 'classes' | 'send_class_params'>;

export function keyedValues({ values: { params = {}, classes = {} } }: Layer): [string[], Value][] {
  const under = (start: string[], its: object): [string[], Value][] =>
    Object.entries(its).map(([name, value]) => [[...start, name], value]);
  return [
    ...under(['params'], params),
    ...Object.entries(classes).flatMap(([name, its]) => under(['classes', name], its)),
  ];
}

function tiesAmong(layers: Layer[]): Tie[] {
  const ties: Tie[] = [];
  const highest = new Map<string, { layer: Layer; value: Value }>();
  const hasPeer = ({ priority }: Layer, index: number): boolean =>
    layers[index - 1]?.priority === priority || layers[index + 1]?.priority === priority;
  for (const layer of layers.filter(hasPeer).reverse()) {
    for (const [key, value] of keyedValues(layer)) {
      const slot = [layer.priority, ...key].join('\0');
      const above = highest.get(slot);
      if (!above) highest.set(slot, { layer, value });
      else if (!sameValue(above.value, value)) ties.push({ key, layers: [above.layer, layer] });
    }
  }
  return ties;
}

function setsItself({ params, classes }: TiedNode, [field, name = '', parameter = '']: string[]): boolean {
  return field === 'params' ? Object.hasOwn(params, name) : Object.hasOwn(own(classes, name) ?? {}, parameter);
}

/** A key that is equal for the nodes of one estate that have the same role and groups. */
export function combinationOf(role: string | null, layers: Layer[]): string {
  return layers.map(({ group }) => group ?? role).join('\0');
}

/** Finds ties in one estate. Nodes that have the same layers share the work. */
export class TieFinder {
  private readonly known = new Map<string, Tie[]>();

  /** `layers` are the node's role and groups, lowest first. */
  tiesOf(node: TiedNode, layers: Layer[]): Tie[] {
    if (layers.length < 2) return [];
    const combination = combinationOf(node.role, layers);
    const ties = this.known.get(combination) ?? tiesAmong(layers);
    this.known.set(combination, ties);
    return ties.filter(({ key }) => !setsItself(asSent(node), key));
  }
}

/** A key that stays equal for a tie when other values change. */
export function identityOf({ key, layers }: Tie): string {
  return [...key, ...layers.map(({ group }) => group)].join('\0');
}

/** Such as "group a and group b, both of priority 10, give params.region different values". */
export function tieText({ key, layers }: Tie, role: string | null): string {
  const [first, second] = layers.map(({ group }) => (group === undefined ? `role ${role}` : `group ${group}`));
  return `${first} and ${second}, both of priority ${layers[0].priority}, give ${key.join('.')} different values`;
}

/** Gathers ties into one problem for each pair of layers and key. No value is named, since it may be sensitive. */
export class TieReport {
  private readonly found = new Map<string, { tie: Tie; role: string | null; certnames: string[] }>();

  add({ certname, role }: TiedNode, ties: Tie[]): void {
    for (const tie of ties) {
      const text = tieText(tie, role);
      const entry = this.found.get(text) ?? { tie, role, certnames: [] };
      entry.certnames.push(certname);
      this.found.set(text, entry);
    }
  }

  /** Each lies at the first of its places for which `isWritten` holds: either layer, or else the node. */
  problems(isWritten: (section: string, name: string) => boolean = () => true): Problem[] {
    return Array.from(this.found, ([text, { tie, role, certnames }]) => {
      const [field, ...rest] = tie.key;
      const places = tie.layers.map(
        ({ group }): Path =>
          group === undefined
            ? ['roles', role ?? '', field === 'params' ? 'default_params' : 'classes', ...rest]
            : ['groups', group, ...tie.key],
      );
      const path = places.find(([section, name]) => isWritten(String(section), String(name)));
      const nodes =
        certnames.length === 1 ? certnames[0] : `${counted(certnames.length, 'node')} (${someOf(certnames)})`;
      const advice = 'give one group another priority, narrow its match, or set the value on the node';
      return { path: path ?? ['nodes', certnames[0] ?? ''], message: `for ${nodes}, ${text}; ${advice}` };
    });
  }
}
