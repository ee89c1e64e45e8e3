import { pathStep } from '../../core/text/urls.ts';

const SECTIONS: Record<string, string> = {
  node: 'nodes',
  enrollment: 'nodes',
  autosign: 'nodes',
  role: 'roles',
  group: 'groups',
  stack: 'stacks',
  gate: 'gates',
  changeset: 'changesets',
};

/** Returns the page of a record. `kind` is spelled as in the history, and some kinds, such as tokens, have no page. */
export function urlOf(kind: string, name: string | number): string | undefined {
  return SECTIONS[kind] && `/ui/${SECTIONS[kind]}/${pathStep(String(name))}`;
}

/** A filter uses this in place of the empty role, because a form cannot tell an empty choice from no choice. */
export const WITHOUT_ROLE = '(none)';
