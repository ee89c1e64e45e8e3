import { CST, Parser } from 'yaml';

// Finds where the entries of a YAML text lie; core/values reads what they mean. This uses the `yaml` package, because
// js-yaml's events do not give the offsets of colons, dashes, block scalar headers or the ends of collections.

/** One entry of a map, or one item of a list. */
export interface EntryRange {
  start: number;
  /** The offset just after the colon or the dash. Inside square brackets there is neither, and this equals `start`. */
  opened: number;
  /** The end of the anchor and the tag of the value, or else `opened`. */
  propertiesEnd: number;
  /** The end of the value, without a comment that follows. */
  end: number;
  key?: string;
  /** Whether the key is a `<<` that merges. */
  merges: boolean;
  /** The anchor includes its `&`. */
  anchor?: string;
  value?: CST.Token;
}

export type Collection = CST.BlockMap | CST.BlockSequence | CST.FlowCollection;

const OPENERS = ['map-value-ind', 'seq-item-ind'];
const PROPERTIES = ['anchor', 'tag'];
const FILLERS = ['space', 'newline', 'comment', 'comma'];

export function isCollection(token: CST.Token | undefined): token is Collection {
  return token !== undefined && 'items' in token;
}

export function isMap(collection: Collection): boolean {
  return collection.type === 'flow-collection' ? collection.start.source === '{' : collection.type === 'block-map';
}

function blockScalarEnd({ offset, props, source }: CST.BlockScalar): number {
  const head = props.map((token) => ('source' in token ? token.source : '')).join('');
  const keepsBlankLines = /^\S*\+/.test(head);
  return offset + (head + source).replace(keepsBlankLines ? /\r?\n$/ : /(?:\r?\n *)+$/, '').length;
}

export function endOf(token: CST.Token): number {
  if (token.type === 'block-scalar') return blockScalarEnd(token);
  if (token.type === 'flow-collection') return (token.end[0]?.offset ?? token.offset) + 1;
  if (isCollection(token)) return rangesOf(token).at(-1)?.end ?? token.offset;
  return token.offset + ('source' in token ? token.source.length : 0);
}

function toRange({ start, key, sep = [], value }: CST.CollectionItem): EntryRange[] {
  const tokens = [...start, ...(key ? [key] : []), ...sep, ...(value ? [value] : [])].filter(
    ({ type }) => !FILLERS.includes(type),
  );
  const first = tokens[0];
  const last = tokens.at(-1);
  if (!first || !last) return [];
  const opener = tokens.find(({ type }) => OPENERS.includes(type));
  const opened = opener ? endOf(opener) : key ? endOf(key) : first.offset;
  const properties = [...start, ...sep].filter(({ type, offset }) => PROPERTIES.includes(type) && offset >= opened);
  const lastProperty = properties.at(-1);
  return [
    {
      start: first.offset,
      opened,
      propertiesEnd: lastProperty ? endOf(lastProperty) : opened,
      end: endOf(last),
      key: CST.resolveAsScalar(key, false, () => {})?.value,
      merges: key === first && key.type === 'scalar' && key.source === '<<',
      anchor: properties.find(({ type }) => type === 'anchor')?.source,
      value,
    },
  ];
}

export function rangesOf(collection: Collection): EntryRange[] {
  return (collection.items as CST.CollectionItem[]).flatMap(toRange);
}

/** The ranges of the one document of a text. */
export class YamlLayout {
  readonly root: Collection | undefined;
  private anchored: EntryRange[] | undefined;

  constructor(text: string) {
    // The parser does not take a lone carriage return for the end of a line.
    const tokens = [...new Parser().parse(text.replace(/\r(?!\n)/g, '\n'))];
    this.root = tokens.map((token) => (token.type === 'document' ? token.value : undefined)).find(isCollection);
  }

  /** The entries whose value has an anchor, in the order of the text. */
  get anchors(): EntryRange[] {
    const within = (token: CST.Token | undefined): EntryRange[] =>
      isCollection(token)
        ? rangesOf(token).flatMap((range) => [...(range.anchor ? [range] : []), ...within(range.value)])
        : [];
    this.anchored ??= within(this.root);
    return this.anchored;
  }

  /** Returns the keys that the value of a `<<` merges in. */
  mergedKeys(token: CST.Token | undefined): string[] {
    if (token?.type === 'alias') {
      const anchor = `&${token.source.slice(1)}`;
      return this.mergedKeys(
        this.anchors.findLast((range) => range.anchor === anchor && range.end <= token.offset)?.value,
      );
    }
    if (!isCollection(token)) return [];
    return rangesOf(token).flatMap(({ key, merges, value }) =>
      key === undefined || merges ? this.mergedKeys(value) : key,
    );
  }
}
