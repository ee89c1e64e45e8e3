/** Every kind of warning, the most dangerous first, with the words for several of them. */
export const WARNING_KINDS = {
  clear_secret: 'values look like secrets in clear text',
  tie: 'ties between layers are settled by name',
  unknown_environment: 'environments may be misspelt',
  no_role: 'nodes have no role',
  ended_override: 'overrides have ended since their nodes were read',
  own_enc_role: 'nodes have an enc_role that lacks their role',
  hidden_fact: 'parameters hide a fact',
  unread_file: 'files are not read',
  spelling: 'names have an unusual spelling',
} as const;

export type WarningKind = keyof typeof WARNING_KINDS;

const KIND_ORDER: string[] = Object.keys(WARNING_KINDS);
const SHOWN_OF_A_KIND = 10;

/** Groups warnings by kind, the most dangerous first. Kinds that only another release knows come last. */
export function groupedByKind<Item extends { kind?: string }>(warnings: Item[]): [kind: string, items: Item[]][] {
  const groups = new Map<string, Item[]>(KIND_ORDER.map((kind) => [kind, []]));
  for (const warning of warnings) {
    const { kind = '' } = warning;
    if (!groups.get(kind)?.push(warning)) groups.set(kind, [warning]);
  }
  return [...groups].filter(([, items]) => items.length > 0);
}

/** Returns the lines for each kind of warning. Each kind is cut short by itself, so none can crowd out another. */
export function warningTexts<Item extends { kind?: string }>(
  warnings: Item[],
  textOf: (warning: Item) => string,
  whereAllAre: string,
): string[][] {
  return groupedByKind(warnings).map(([kind, items]) => {
    const shown = items.slice(0, SHOWN_OF_A_KIND).map(textOf);
    if (items.length === 1) return shown;
    const rest = items.length > shown.length ? [`and ${items.length - shown.length} more; ${whereAllAre}`] : [];
    const heading = `${items.length} ${WARNING_KINDS[kind as WarningKind] ?? 'other warnings'}:`;
    return [heading, ...[...shown, ...rest].map((line) => `  ${line}`)];
  });
}
