import type { EncapiClient } from '../../client/client.ts';
import type { Difference } from '../../core/gate/difference.ts';
import type { NamedSource } from '../../sources/open.ts';
import type { FactsFinder } from '../catalogs/facts.ts';
import type { ClassFinder } from '../class-finder.ts';
import type { Host } from '../host.ts';

/** A check finds nothing if the option that it needs is absent. */
export interface CheckOptions {
  client: EncapiClient;
  sources: NamedSource[];
  classes?: ClassFinder;
  /** Without it, facts come from the sources. */
  facts?: FactsFinder;
}

/** One check, made anew for each run of the gate. If it throws, the gate closes, and no waiver covers that. */
export interface Check {
  /** Runs for each expected host. */
  differences: (host: Host) => Difference[] | Promise<Difference[]>;
  /** Runs once, after all hosts. Notes do not close the gate. */
  notes?: () => string[];
}
