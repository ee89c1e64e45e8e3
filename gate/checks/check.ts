import type { Difference } from '../../core/gate/difference.ts';
import type { ClassFinder } from '../class-finder.ts';
import type { Host } from '../host.ts';

/** A check finds nothing if the option that it needs is absent. */
export interface CheckOptions {
  classes?: ClassFinder;
}

/** One check, made anew for each run of the gate. If it throws, the gate closes, and no waiver covers that. */
export interface Check {
  /** Runs for each expected host. */
  differences: (host: Host) => Difference[] | Promise<Difference[]>;
  /** Runs once, after all hosts. Notes do not close the gate. */
  notes?: () => string[];
}
