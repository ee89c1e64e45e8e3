import { certainLayering } from '../../core/classify/declared.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import { DEFAULT_STACK } from '../../core/model/records.ts';
import { printable } from '../../core/text/display.ts';
import { sameValue } from '../../core/values/compare.ts';
import { lineFinder } from '../../core/values/yaml-parser.ts';
import { encryptedHosts, encryptedSet } from '../secrets/encrypt.ts';
import type { EyamlKey } from '../secrets/eyaml-key.ts';
import { newInventory } from '../secrets/new-inventory.ts';
import { type NotSecret, secretLines } from '../secrets/places.ts';
import { holdsDefaults, withDeclarations, withNotSecretNames } from './document.ts';
import { GroupSplit } from './group-params.ts';
import { type Declarations, declarationsOf, effectiveHosts, type Hosts, hostsOf, keysOf, sameHost } from './hosts.ts';
import { readRecord, recordPathFor, recordText } from './last-import.ts';
import { withAddedDefaults } from './new-nodes.ts';
import { notSecretIn } from './not-secret.ts';
import { problemsOfDraft } from './read-back.ts';
import { RecordedSecrets } from './recorded-secrets.ts';
import type { PlaceOf } from './report.ts';
import {
  conflictLines,
  contradictionLines,
  droppedLine,
  failure,
  outcomeLines,
  settledLine,
  unreachedLines,
} from './report.ts';
import { splitIntoDefaults } from './role-defaults.ts';
import { SavedFile } from './saved-file.ts';
import { checkName, placer, readTarget } from './target.ts';
import { lineEndingOf } from './text-edits.ts';
import { mergeHosts } from './three-way.ts';
import { unreachedFields } from './unreached.ts';
import { editYaml } from './yaml-editor.ts';

export interface IntoOptions {
  /**
   * Hosts that this import says nothing about (excluded, or left out as invalid). They stay as they are, in the file
   * and in the record of the last import.
   */
  isUntouched: (certname: string) => boolean;
  /** Which side wins a conflict; without it a conflict is an error. */
  prefer?: 'source' | 'file';
  /** Encrypts the values that look like secrets. */
  key?: EyamlKey;
  /** Names to list under the inventory's `not_secret`. */
  notSecret?: string[];
}

/** What an import would make of the inventory. */
interface Draft {
  /** Undefined if the file stays as it is. */
  text: string | undefined;
  /** What each node has to get from `text`. */
  hosts: Hosts;
  /** What the record has to hold. */
  imported: Hosts;
  notSecret: NotSecret;
  report: string[];
  placeOf: PlaceOf;
  /** What to do if `text` does not give the nodes that. */
  advice: () => string[];
}

/** `comments` is all that the file has so far. */
function created(
  file: string,
  comments: string,
  imported: DeclaredSet,
  secrets: RecordedSecrets,
  { notSecret = [] }: IntoOptions,
): Draft {
  const { text, hosts, report } = newInventory(imported, notSecret, secrets.encrypt);
  const heading = comments.trim() === '' ? '' : `${comments.trimEnd()}\n`;
  return {
    text: (heading + text).replace(/\r\n?|\n/g, lineEndingOf(comments)),
    hosts,
    imported: hosts,
    notSecret: () => notSecret,
    report: [...report, ...outcomeLines(file, new Map(), hosts, hosts)],
    placeOf: () => file,
    advice: () => ['Mend these in the source, or leave the hosts out with --exclude PATTERN.'],
  };
}

function sameHosts(a: Hosts, b: Hosts): boolean {
  return keysOf(a, b).every((name) => sameHost(a.get(name), b.get(name)));
}

function withoutNames(defaults: Declarations['defaults'], names: Set<string>): Declarations['defaults'] {
  return new Map(Array.from(defaults, ([role, its]) => [role, new Map([...its].filter(([name]) => !names.has(name)))]));
}

function merged(
  file: string,
  text: string,
  last: Hosts | undefined,
  imported: DeclaredSet,
  secrets: RecordedSecrets,
  options: IntoOptions,
): Draft {
  const { isUntouched, prefer } = options;
  const { inventory, document } = readTarget(file, text);
  const inFile = declarationsOf(inventory.declared, inventory.stack);
  const before = effectiveHosts(inFile);
  const clear: Hosts = new Map([...hostsOf(imported)].filter(([certname]) => !isUntouched(certname)));
  const listed = [...inventory.notSecret, ...(options.notSecret ?? [])];
  const notSecret = notSecretIn(inventory, inFile, clear, listed);
  const { encrypt } = secrets;
  const spoken = encrypt ? encryptedHosts(clear, notSecret, encrypt) : clear;
  const offered = declarationsOf(encrypt ? encryptedSet(imported, listed, encrypt) : imported);
  const base = secrets.revealed(last ?? new Map(), { file: before, source: clear, encrypted: spoken });
  const source: Hosts = new Map([...spoken, ...[...base].filter(([certname]) => isUntouched(certname))]);
  const input = { base, file: inFile, source };
  const placeOf = placer(file, inventory, input.file);
  const stack = inventory.stack ?? DEFAULT_STACK;
  const layers = { layering: certainLayering(inventory.declared, stack), stack };

  const { hosts, conflicts } = mergeHosts(input, layers, prefer ?? 'file');
  if (conflicts.length > 0 && !prefer) {
    throw failure(conflictLines(file, conflicts, placeOf, last !== undefined));
  }
  const groupSplit = new GroupSplit(input);
  const { declarations: split, dropped } = splitIntoDefaults(
    { ...input, file: groupSplit.withoutGroups },
    hosts,
    holdsDefaults(document) ? withoutNames(offered.defaults, input.file.groups.matched) : new Map(),
  );
  const { declarations, contradicted } = groupSplit.apply(hosts, split);
  if (contradicted.length > 0) throw failure(contradictionLines(file, contradicted, placeOf));
  const unreached = unreachedFields(input, declarations, layers, prefer === 'file' ? conflicts : []);
  if (unreached.length > 0 && prefer !== 'file') throw failure(unreachedLines(file, unreached, placeOf));
  const wanted = withNotSecretNames(withDeclarations(document, input.file, declarations), options.notSecret ?? []);
  const edited = sameValue(document, wanted) ? undefined : editYaml(text, document, wanted);

  const after = effectiveHosts(withAddedDefaults(document, input, declarations));
  const unknown = last ? [] : [...hosts.keys()].filter((certname) => !source.has(certname) && !isUntouched(certname));
  const report = [
    ...secretLines(encrypt && clear, after, notSecret),
    ...[...conflicts, ...unreached].map((conflict) => settledLine(conflict, prefer ?? 'file')),
    ...unknown.map((certname) => `${certname}: kept, though the source does not have it`),
    ...dropped.map(droppedLine),
    ...outcomeLines(file, before, after, spoken),
  ];
  const lineAt = lineFinder(text);
  const advice = (): string[] => [
    ...(edited?.touchedAnchors() ?? []).map(
      ({ anchor, offset }) =>
        `${file}:${lineAt(offset)}: the import changes the value of ${anchor}, which its aliases share; write them out in full`,
    ),
    'Change these places by hand, and import again.',
  ];
  // A change for which no edit was found is read back too, and so refused.
  const isUnchanged = sameHosts(before, after);
  return {
    text: edited?.text ?? (isUnchanged ? undefined : text),
    hosts: after,
    imported: source,
    notSecret,
    report,
    placeOf,
    advice,
  };
}

function hasOnlyComments(text: string): boolean {
  return text.split(/[\r\n]/).every((line) => /^\s*(?:#|$)|^---\s*$/.test(line));
}

/**
 * Makes the inventory `file`, or merges into it what the source has changed since the last import. Gives the lines of a
 * report. On a conflict or bad input it throws, and writes nothing.
 */
export function importInto(file: string, imported: DeclaredSet, options: IntoOptions): string[] {
  checkName(file);
  const inventory = new SavedFile(file);
  const record = new SavedFile(recordPathFor(inventory.path));
  const { text = '' } = inventory;
  const isNew = hasOnlyComments(text);
  const last = isNew || record.text === undefined ? undefined : readRecord(record.path, record.text);
  const secrets = new RecordedSecrets(last?.secrets, options.key);
  const draft = isNew
    ? created(file, text, imported, secrets, options)
    : merged(file, text, last?.hosts, imported, secrets, options);
  try {
    const problems =
      draft.text === undefined ? [] : problemsOfDraft(inventory.draft(draft.text), draft.hosts, draft.placeOf);
    if (problems.length > 0) {
      throw failure([
        `${file}: the import would not give every node its values, so nothing was written`,
        ...problems,
        ...draft.advice(),
      ]);
    }
    const next = secrets.recordOf(draft.imported, draft.notSecret);
    const isRecorded = last && sameHosts(last.hosts, next.hosts) && sameValue(last.secrets, next.secrets);
    if (!isRecorded) record.draft(recordText(next, lineEndingOf(record.text ?? '')), inventory.path);
    // If only the first is written, the next import finds that both sides have changed alike.
    inventory.commit();
    record.commit();
  } finally {
    inventory.discardDraft();
    record.discardDraft();
  }
  return draft.report.map(printable);
}
