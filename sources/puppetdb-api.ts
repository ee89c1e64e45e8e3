import { json } from 'node:stream/consumers';
import { factsInRows, type HostFacts } from '../core/gate/facts.ts';
import type { CompiledCatalog } from '../core/gate/other-compilers.ts';
import { withoutTrailingSlash } from '../core/text/urls.ts';
import { parseExactJson } from '../core/values/exact-json.ts';
import { isJsonObject, type Json, own } from '../core/values/json.ts';
import { isHash, namedEntries, valueAt } from '../core/values/value.ts';
import { Remote, type TlsOptionNames } from './remote.ts';
import type { ServerSettings } from './source.ts';

export interface PuppetDbNode {
  certname: string;
  catalog_environment?: string | null;
  deactivated?: string | null;
  expired?: string | null;
}

type FactPath = (string | number)[];

const PAGE_ROWS = 1000;
/** PuppetDB makes a column's name of an extracted field, and Postgres takes none that is longer. */
const LONGEST_FIELD = 63;
const TLS_OPTIONS: TlsOptionNames = {
  ca: '--puppetdb-ca (or ENCAPI_PUPPETDB_CA)',
  certificate: '--puppetdb-cert and --puppetdb-key (or ENCAPI_PUPPETDB_CERT and ENCAPI_PUPPETDB_KEY)',
};

/** The longest start of a path that `extract` can take, and the rest. It cannot enter a list or quote every name. */
function splitPath(path: FactPath): { field: string; rest: FactPath } {
  let field = 'facts';
  for (const [index, step] of path.entries()) {
    const longer = `${field}.${step}`;
    const fits = typeof step === 'string' && /^[\w-]+$/.test(step) && longer.length <= LONGEST_FIELD;
    if (!fits) return { field, rest: path.slice(index) };
    field = longer;
  }
  return { field, rest: [] };
}

/** A number leads into a list, and a name into a hash. */
function stepInto(value: Json | undefined, step: string | number): Json | undefined {
  if (typeof step === 'number') return Array.isArray(value) ? value[step] : undefined;
  return isJsonObject(value) ? own(value, step) : undefined;
}

function storedFacts(certname: string, text: string): HostFacts | undefined {
  const rows = parseExactJson(text);
  if (!Array.isArray(rows) || rows.length > 1 || rows.some((row) => !isHash(valueAt(row, 'facts')))) {
    throw new Error("the answer is not a node's facts");
  }
  const hasFacts = namedEntries(valueAt(rows[0], 'facts')).some(([name]) => name !== 'trusted');
  return hasFacts ? factsInRows(certname, rows) : undefined;
}

/** PuppetDB's query API, read page by page. */
export class PuppetDb {
  private readonly remote: Remote;
  private readonly headers: Record<string, string>;

  /** `token` is a Puppet Enterprise RBAC token. */
  constructor(server: ServerSettings, token: string | undefined) {
    const url = withoutTrailingSlash(server.url.replace(/\/pdb(?:\/.*)?$/, ''));
    this.remote = new Remote({ ...server, url }, TLS_OPTIONS);
    this.headers = { accept: 'application/json', ...(token && { 'x-authentication': token }) };
  }

  async activeNodes(): Promise<PuppetDbNode[]> {
    return (await this.rows<PuppetDbNode>('nodes')).filter(({ deactivated, expired }) => !deactivated && !expired);
  }

  /** PuppetDB keeps these for a while after their last run. Nobody has deactivated them. */
  async expiredNodes(): Promise<PuppetDbNode[]> {
    const inactive = await this.rows<PuppetDbNode>('nodes', ['=', 'node_state', 'inactive']);
    return inactive.filter(({ deactivated, expired }) => expired && !deactivated);
  }

  catalogs(): Promise<CompiledCatalog[]> {
    return this.rows('catalogs', ['extract', ['certname', 'producer', 'producer_timestamp']]);
  }

  /** One fact of every active node that has it, by certname. Certificate extensions lie under `trusted`. */
  async fact(path: FactPath): Promise<Map<string, Json>> {
    const { field, rest } = splitPath(path);
    // `fact-contents` would take the whole path, but costs Postgres about 90 times as much.
    const rows = await this.rows<{ certname: string; [field: string]: Json }>('inventory', [
      'extract',
      ['certname', field],
    ]);
    const values = new Map<string, Json>();
    for (const { certname, ...extracted } of rows) {
      // The field does not come back under the name that was asked for, but in lower case.
      const value = rest.reduce(stepInto, Object.values(extracted)[0]);
      if (value !== undefined && value !== null) values.set(certname, value);
    }
    return values;
  }

  /** Nothing for a node that is unknown, is not active or has no facts. */
  facts(certname: string): Promise<HostFacts | undefined> {
    const query = JSON.stringify([
      'extract',
      ['facts', 'trusted', 'environment', 'timestamp'],
      ['=', 'certname', certname],
    ]);
    const path = `/pdb/query/v4/inventory?${new URLSearchParams({ query })}`;
    return this.remote.call(path, { headers: this.headers }, async ({ text }) => storedFacts(certname, await text()));
  }

  private async rows<Row extends { certname: string }>(entity: string, query?: Json): Promise<Row[]> {
    const rows = new Map<string, Row>();
    for (let firstTotal: number | undefined; ; ) {
      const before = rows.size;
      const { page, total } = await this.page<Row>(entity, before, query);
      for (const row of page) rows.set(row.certname, row);
      firstTotal ??= total;
      // A node that comes or goes between two pages shifts the rest, and one of them could be missed.
      if (total !== firstTotal) throw new Error('the nodes in PuppetDB changed while they were being read; try again');
      if (total === undefined ? page.length < PAGE_ROWS : rows.size >= total) return [...rows.values()];
      if (rows.size > before) continue;
      if (total === undefined) return [...rows.values()];
      throw new Error(`PuppetDB counts ${total} nodes but listed ${rows.size}`);
    }
  }

  private page<Row extends { certname: string }>(
    entity: string,
    offset: number,
    query?: Json,
  ): Promise<{ page: Row[]; total?: number }> {
    const search = new URLSearchParams({
      ...(query && { query: JSON.stringify(query) }),
      order_by: '[{"field":"certname"}]',
      limit: String(PAGE_ROWS),
      offset: String(offset),
      include_total: 'true',
    });
    return this.remote.call(
      `/pdb/query/v4/${entity}?${search}`,
      { headers: this.headers },
      async ({ body, header }) => {
        const page = await json(body);
        if (!Array.isArray(page) || page.some((row) => typeof row?.certname !== 'string')) {
          throw new Error('the answer is not a list of nodes');
        }
        return { page, total: header('x-records') ? Number(header('x-records')) : undefined };
      },
    );
  }
}
