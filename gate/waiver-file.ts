import { formatProblem } from '../core/errors/problem.ts';
import { waiverProblems } from '../core/gate/waivers.ts';
import { type Waiver, WaiverList } from '../core/schemas/gate.ts';
import { shapeProblems } from '../core/validate/shape.ts';
import { isJsonObject } from '../core/values/json.ts';
import { readTextFile } from '../io/text-file.ts';
import { lineIndex, readYamlFile } from '../io/yaml-file.ts';

/** A YAML or JSON list of waivers, by itself or under the key `waivers`. */
export function readWaivers(path: string): Waiver[] {
  const text = readTextFile(path);
  const [document = [], second] = readYamlFile(path, text);
  if (second) throw new Error(`${path}: it holds several YAML documents; make them one list`);
  const keyed = isJsonObject(document) && 'waivers' in document;
  const list = keyed ? (document.waivers ?? []) : document;
  const misshapen = shapeProblems(WaiverList, list);
  const problems = misshapen.length > 0 ? misshapen : waiverProblems(list as Waiver[]);
  if (problems.length === 0) return list as Waiver[];
  const lineOf = lineIndex(text);
  const lines = problems.map(
    (problem) => `${path}:${lineOf([...(keyed ? ['waivers'] : []), ...problem.path]) ?? 1}: ${formatProblem(problem)}`,
  );
  throw new Error(['the waivers cannot be used', ...lines].join('\n'));
}
