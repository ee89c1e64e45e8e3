import type { Difference } from '../../core/gate/difference.ts';
import type { ControlRepo } from '../control-repo.ts';
import type { Host, Inspector } from '../host.ts';

/** A check finds nothing if the option that it needs is absent. */
export interface CheckOptions {
  inspector: Inspector;
  controlRepo?: ControlRepo;
}

/** One check, made anew for each run of the gate. If it throws, the gate closes, and no waiver covers that. */
export interface Check {
  /** Runs once. Its problems close the gate. If it throws, the report says "cannot check `name`" and no host is checked. */
  beforeHosts?: { name: string; problems: () => Promise<string[]> };
  /** Runs for each expected host. */
  differences?: (host: Host) => Difference[] | Promise<Difference[]>;
  /** Runs once, after all hosts. Notes do not close the gate. */
  notes?: () => string[];
  /** Runs once, after all hosts. Assumptions are listed in the verdict. */
  assumptions?: () => string[];
}
