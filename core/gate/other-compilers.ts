import type { CompilerLookups, OtherCompiler } from '../schemas/gate.ts';
import { printable } from '../text/display.ts';

/** A host's last catalog, as PuppetDB has it. */
export interface CompiledCatalog {
  certname: string;
  producer: string | null;
  producer_timestamp: string;
}

const MINUTE_MS = 60_000;
/** A catalog is stored this long after its lookup at most, with the compile and a difference between the clocks. */
const COMPILE_MS = 10 * MINUTE_MS;
/** A lookup may take this long to reach the database. */
const RECORDING_MS = MINUTE_MS;
const WATCHED_MS = 24 * 60 * MINUTE_MS;
const LISTED_COMPILERS = 100;

/**
 * The compilers that made a catalog in the last day for which no compiler asked encapi. Behind a load balancer every node
 * also reaches the compilers that are repointed, so encapi's own records cannot show one that is not.
 */
export function otherCompilers(
  catalogs: CompiledCatalog[],
  { at, unrecorded, hosts }: CompilerLookups,
): OtherCompiler[] {
  const now = Date.parse(at);
  const lastAsked = new Map(hosts.map((host) => [host.certname, Date.parse(host.at)]));
  const isUnrecorded = (time: number): boolean =>
    unrecorded !== undefined &&
    time >= Date.parse(unrecorded.since) &&
    time - COMPILE_MS <= Date.parse(unrecorded.until);
  const found = new Map<string, OtherCompiler>();
  for (const { certname, producer, producer_timestamp } of catalogs) {
    const time = Date.parse(producer_timestamp);
    const isWatched = time > now - WATCHED_MS && time < now - RECORDING_MS && !isUnrecorded(time);
    if (!isWatched || (lastAsked.get(certname) ?? 0) >= time - COMPILE_MS) continue;
    const name = printable(producer ?? 'a compiler without a name');
    const seen = found.get(name);
    if (!seen || Date.parse(seen.at) < time)
      found.set(name, { name, host: certname, at: new Date(time).toISOString() });
  }
  return [...found.values()].slice(0, LISTED_COMPILERS);
}
