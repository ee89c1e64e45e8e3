import type { Path, Problems } from '../errors/problem.ts';
import { isFactSource } from '../match/fact-paths.ts';
import { matchOn } from '../match/parse.ts';
import { isJsonObject, type Json } from '../values/json.ts';

// A list means any of its items. So `["web*", {not: web01}]` fits every node, although its writer meant to exclude one.

const LONGEST_SHOWN_MATCH = 400;

/** What an item excludes, if that is all that it does. */
function excludedBy(item: Json): Json | undefined {
  if (typeof item === 'string')
    return /^![\w*][\w.*:-]*$/.test(item) && !item.includes('**') ? item.slice(1) : undefined;
  return isJsonObject(item) && Object.keys(item).length === 1 ? item.not : undefined;
}

function oneOrAll(items: Json[]): Json {
  return items.length === 1 ? (items[0] as Json) : items;
}

/** Where a condition stands. */
interface Place {
  path: Path;
  field: string;
  isNegated?: boolean;
}

function remedyFor(items: Json[], { field, isNegated }: Place): string {
  const wanted = items.filter((item) => excludedBy(item) === undefined);
  const excluded = items.map(excludedBy).flatMap((item) => (item === undefined ? [] : item));
  const match = { ...(wanted.length > 0 && matchOn(field, oneOrAll(wanted))), not: matchOn(field, oneOrAll(excluded)) };
  const shown = JSON.stringify(isNegated ? { not: match } : match);
  return shown.length > LONGEST_SHOWN_MATCH
    ? "move the exclusions out of the list, under the match's own not"
    : `for these items, write the match as ${shown}`;
}

function checkCondition(condition: Json, place: Place, problems: Problems): void {
  const { path, isNegated } = place;
  if (isJsonObject(condition) && condition.not)
    checkCondition(condition.not, { ...place, path: [...path, 'not'], isNegated: !isNegated }, problems);
  if (!Array.isArray(condition)) return;
  if (condition.length > 1 && condition.some((item) => excludedBy(item) !== undefined)) {
    const cause = 'a list means any of its items, so an exclusion among them takes nothing from the others';
    problems.error(path, `${cause}; ${remedyFor(condition, place)}`);
    return;
  }
  for (const [index, item] of condition.entries()) checkCondition(item, { ...place, path: [...path, index] }, problems);
}

/** Refuses an exclusion that stands beside other items in a list of conditions. */
export function checkListedExclusions(match: Json, at: Path, problems: Problems): void {
  if (Array.isArray(match))
    for (const [index, its] of match.entries()) checkListedExclusions(its, [...at, index], problems);
  for (const [field, given] of isJsonObject(match) ? Object.entries(match) : []) {
    const path = [...at, field];
    if (field === 'not' || field === 'any') checkListedExclusions(given, path, problems);
    else if (field !== 'params' && !isFactSource(field)) checkCondition(given, { path, field }, problems);
    else if (isJsonObject(given)) {
      for (const [name, condition] of Object.entries(given))
        checkCondition(condition, { path: [...path, name], field: `${field}.${name}` }, problems);
    }
  }
}
