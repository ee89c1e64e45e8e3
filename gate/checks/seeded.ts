import { type Difference, WHOLE_HOST } from '../../core/gate/compare.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import { type Host, hasClassesToday } from '../host.ts';
import type { Check } from './check.ts';

function differences(host: Host): Difference[] {
  const { certname, listedBy, served, byFallback } = host;
  // A node without a role has no class on purpose, and its answer says so with an empty `enc_role`.
  if (served?.classes.length === 0 && served.parameters.enc_role === undefined) {
    return [{ subject: WHOLE_HOST, cause: 'encapi gives no class', detail: 'Puppet would compile an empty catalog' }];
  }
  // A host without classes today cannot be imported, and `compilesToday` has reported it.
  if (served || !hasClassesToday(host)) return [];
  const why = byFallback ? 'only the fallback answers for it' : (certnameProblem(certname) ?? 'encapi answers 404');
  return [{ subject: WHOLE_HOST, cause: 'not seeded', detail: `known to ${listedBy.join(' and ')}, but ${why}` }];
}

/** encapi itself must know each host, and give it an answer of its own. */
export function seeded(): Check {
  return { differences };
}
