import { type Difference, WHOLE_HOST } from '../../core/gate/compare.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import { type Host, hasClassesToday } from '../host.ts';
import type { Check } from './check.ts';

function differences(host: Host): Difference[] {
  const { certname, listedBy, served, byFallback } = host;
  if (served?.classes.length === 0) {
    return [{ subject: WHOLE_HOST, cause: 'encapi gives no class', detail: 'Puppet would compile an empty catalog' }];
  }
  // A host without classes today cannot be imported, and `compilesToday` has reported it.
  if (served || !hasClassesToday(host)) return [];
  const why = byFallback ? 'only the fallback answers for it' : (certnameProblem(certname) ?? 'encapi answers 404');
  return [{ subject: WHOLE_HOST, cause: 'not seeded', detail: `known to ${listedBy.join(' and ')}, but ${why}` }];
}

/** encapi itself must know each host, and give it a class. */
export function seeded(): Check {
  return { differences };
}
