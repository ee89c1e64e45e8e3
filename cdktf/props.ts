import { type Problem, Problems } from '../core/errors/problem.ts';
import { waiverProblems } from '../core/gate/waivers.ts';
import type { Waiver } from '../core/schemas/gate.ts';
import { hasCredentials } from '../core/text/urls.ts';
import { stackProblem } from '../core/validate/names.ts';
import type { ServerOptions, ServerUrls } from '../sources/open.ts';

/** The sources to check against, such as `cobblerUrl` and `puppetdbUrl`, and the accepted differences. */
export interface EncapiGateProps extends ServerUrls, ServerOptions {
  /** Hosts to leave out, in which * stands for any text. */
  readonly exclude?: string[];
  readonly waivers?: Waiver[];
}

export interface EncapiEstateProps {
  /**
   * The stack on the server that owns these nodes.
   * @default - the id of the Terraform stack
   */
  readonly stack?: string;
  /**
   * One `null_resource` per node, role and environment, for reviewers of the plan. Turn it off above 10,000 nodes.
   * @default true
   */
  readonly nodeResources?: boolean;
  /** Names of parameters, or of keys in them, whose values only look like secrets, or are only marked as sensitive. */
  readonly notSecret?: readonly string[];
  /**
   * Runs the gate after the commit, and fails while it is closed.
   * @default - no gate
   */
  readonly gate?: EncapiGateProps;
}

export function propProblems({ stack, gate = {} }: EncapiEstateProps & { stack: string }): Problem[] {
  const problems = new Problems();
  problems.error(['stack'], stackProblem(stack));
  if (Object.entries(gate).some(([key, url]) => key.endsWith('Url') && hasCredentials(url ?? ''))) {
    problems.error(['gate'], 'a URL holds credentials, which would end up in the state');
  }
  return [...problems.errors, ...waiverProblems(gate.waivers ?? [], ['gate', 'waivers'])];
}
