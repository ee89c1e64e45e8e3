import { formatFault } from '../core/faults.ts';
import { waiverFaults } from '../core/gate/waivers.ts';
import { isJsonObject } from '../core/json.ts';
import { type Waiver, WaiverList } from '../core/schemas/gate.ts';
import { shapeFaults } from '../core/shape.ts';
import { readTextFile } from './text-file.ts';
import { ALL_TEXT, lineIndex, readYamlFile } from './yaml-file.ts';

/** A YAML or JSON list of waivers, by itself or under the key `waivers`. */
export function readWaivers(path: string): Waiver[] {
  const text = readTextFile(path);
  const [document = [], second] = readYamlFile(path, text, ALL_TEXT);
  if (second) throw new Error(`${path}: it holds several YAML documents; make them one list`);
  const keyed = isJsonObject(document) && 'waivers' in document;
  const list = keyed ? (document.waivers ?? []) : document;
  const misshapen = shapeFaults(WaiverList, list);
  const faults = misshapen.length > 0 ? misshapen : waiverFaults(list as Waiver[]);
  if (faults.length === 0) return list as Waiver[];
  const lineOf = lineIndex(text);
  const lines = faults.map(
    (fault) => `${path}:${lineOf([...(keyed ? ['waivers'] : []), ...fault.path]) ?? 1}: ${formatFault(fault)}`,
  );
  throw new Error(['the waivers cannot be used', ...lines].join('\n'));
}
