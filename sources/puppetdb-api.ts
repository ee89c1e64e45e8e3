import { json } from 'node:stream/consumers';
import { withoutTrailingSlash } from '../core/text/urls.ts';
import type { Json } from '../core/values/json.ts';
import { Remote } from './remote.ts';
import type { ServerSettings } from './source.ts';

export interface PuppetDbNode {
  certname: string;
  catalog_environment?: string | null;
  deactivated?: string | null;
  expired?: string | null;
}

const PAGE_ROWS = 1000;

/** PuppetDB's query API, read page by page. */
export class PuppetDb {
  private readonly remote: Remote;
  private readonly headers: Record<string, string>;

  /** `token` is a Puppet Enterprise RBAC token. */
  constructor(server: ServerSettings, token: string | undefined) {
    this.remote = new Remote({ ...server, url: withoutTrailingSlash(server.url.replace(/\/pdb(?:\/.*)?$/, '')) });
    this.headers = { accept: 'application/json', ...(token && { 'x-authentication': token }) };
  }

  async activeNodes(): Promise<PuppetDbNode[]> {
    return (await this.rows<PuppetDbNode>('nodes')).filter(({ deactivated, expired }) => !deactivated && !expired);
  }

  /** One fact of every node that has it, by certname. Certificate extensions lie under `trusted`. */
  async fact(path: (string | number)[]): Promise<Map<string, Json>> {
    const rows = await this.rows<{ certname: string; value: Json }>('fact-contents', ['=', 'path', path]);
    return new Map(rows.map(({ certname, value }) => [certname, value]));
  }

  private async rows<Row extends { certname: string }>(entity: string, query?: Json): Promise<Row[]> {
    const rows = new Map<string, Row>();
    for (let firstTotal: number | undefined; ; ) {
      const before = rows.size;
      const { page, total } = await this.page<Row>(entity, before, query);
      for (const row of page) rows.set(row.certname, row);
      firstTotal ??= total;
      // A node that comes or goes between two pages shifts the rest, and one of them could be missed.
      if (total !== firstTotal)
        throw new Error(`the ${entity} in PuppetDB changed while they were being read; try again`);
      if (total === undefined ? page.length < PAGE_ROWS : rows.size >= total) return [...rows.values()];
      if (rows.size > before) continue;
      if (total === undefined) return [...rows.values()];
      throw new Error(`PuppetDB counts ${total} ${entity} but listed ${rows.size}`);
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
          throw new Error(`the answer is not a list of ${entity}`);
        }
        return { page, total: header('x-records') ? Number(header('x-records')) : undefined };
      },
    );
  }
}
