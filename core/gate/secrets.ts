import type { EncAnswer } from '../classify/enc-answer.ts';
import { sameValue } from '../values/compare.ts';
import { own } from '../values/json.ts';
import { entriesOf, isScalar, type Params, type Value } from '../values/value.ts';

// Keeps what a catalog marks as sensitive out of a report, also where it stands unmarked: in the ENC's parameter, in a
// class parameter, in a title or in an error.

/** Shorter text is in too many values by chance, so it counts only as a whole value. */
const SHORTEST_PART = 4;

function textsIn(value: Value | undefined): string[] {
  if (value === undefined || value === null || typeof value === 'boolean') return [];
  if (isScalar(value)) return [String(value)];
  return (Array.isArray(value) ? value : entriesOf(value).map(([, item]) => item)).flatMap(textsIn);
}

function holds(text: string, secret: string): boolean {
  if (secret.length < SHORTEST_PART) return secret !== '' && (text === secret || text === JSON.stringify(secret));
  return text.includes(secret) || text.includes(JSON.stringify(secret).slice(1, -1));
}

/** Each parameter and class parameter that differs, with the text in its two values. */
function differingParameters(old: EncAnswer | undefined, next: EncAnswer): [name: string, texts: string[]][] {
  const [oldClasses, nextClasses] = [new Map(old?.classes), new Map(next.classes)];
  const pairs: [Params | undefined, Params | undefined][] = [
    [old?.parameters, next.parameters],
    ...[...new Set([...oldClasses.keys(), ...nextClasses.keys()])].map(
      (name): [Params | undefined, Params | undefined] => [oldClasses.get(name), nextClasses.get(name)],
    ),
  ];
  return pairs.flatMap(([before = {}, after = {}]) =>
    Object.keys({ ...before, ...after })
      .filter((name) => !sameValue(own(before, name), own(after, name)))
      .map((name): [string, string[]] => [name, [own(before, name), own(after, name)].flatMap(textsIn)]),
  );
}

export class Secrets {
  /** The differing parameters that have a part in a sensitive value. */
  readonly parameters: string[];
  private readonly texts: string[];

  /** `isAffected` says that a sensitive value changes. If no parameter shows in one, any may be behind that. */
  constructor(marked: string[], old: EncAnswer | undefined, next: EncAnswer, isAffected: boolean) {
    const differing = differingParameters(old, next).filter(([name]) => !/^enc_(?:role|env)$/.test(name));
    const showing = differing.filter(([, texts]) =>
      texts.some((text) => marked.some((secret) => holds(secret, text) || holds(text, secret))),
    );
    const secret = showing.length === 0 && isAffected ? differing : showing;
    this.parameters = secret.map(([name]) => name);
    this.texts = [...new Set([...marked, ...secret.flatMap(([, texts]) => texts)])].sort((a, b) => b.length - a.length);
  }

  readonly reveals = (text: string): boolean => this.texts.some((secret) => holds(text, secret));

  readonly redact = (text: string): string =>
    this.texts
      .filter(({ length }) => length >= SHORTEST_PART)
      .flatMap((secret) => [secret, JSON.stringify(secret).slice(1, -1)])
      .reduce((rest, secret) => rest.replaceAll(secret, '[sensitive]'), text);
}
