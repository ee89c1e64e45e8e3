/** Encodes a name as one segment of a URL path. `::` stays as it is, because the Go encapi does not decode it. */
export function pathStep(name: string): string {
  return encodeURIComponent(name.toWellFormed()).replaceAll('%3A', ':');
}

export function withoutTrailingSlash(url: string): string {
  return url.replace(/\/+$/, '');
}

/** Cobbler answers lookups at this path, and so does encapi, in the wire form. */
export function wirePath(certname: string): string {
  return `/cblr/svc/op/puppet/hostname/${pathStep(certname)}`;
}

export function isHttpUrl(text: string): boolean {
  return URL.canParse(text) && ['http:', 'https:'].includes(new URL(text).protocol);
}

export function hasCredentials(url: string): boolean {
  return url !== withoutCredentials(url);
}

export function withoutCredentials(url: string): string {
  return url.replace(/\/\/[^/]*@/, '//');
}

export type Query = Record<string, string | number | boolean | string[] | undefined>;

/** A list repeats its key, and an undefined value is left out. */
export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).flatMap(([key, value]) =>
    [value ?? []].flat().map((item): [string, string] => [key, String(item)]),
  );
  return given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path;
}
