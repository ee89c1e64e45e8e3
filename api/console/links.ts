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

/** The page of a record, by its kind as the history names it. Some kinds, such as tokens, have none. */
export function urlOf(kind: string, name: string | number): string | undefined {
  return SECTIONS[kind] && `/ui/${SECTIONS[kind]}/${pathStep(String(name))}`;
}

/** What a filter names instead of the empty role, which a form cannot tell from no choice. */
export const WITHOUT_ROLE = '(none)';
