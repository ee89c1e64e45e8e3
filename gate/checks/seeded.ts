import { type Difference, WHOLE_HOST } from '../../core/gate/difference.ts';
import { unproved } from '../../core/gate/unproved.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import { type Host, hasValidClassesToday } from '../host.ts';

/** encapi itself must know each host, and give it an answer of its own. */
export function seeded(host: Host): Difference[] {
  const { certname, listedBy, served, byFallback, admittedBy, declared, today } = host;
  if (admittedBy && declared) {
    const detail = `the inventory lists it, but only group ${admittedBy} admits it`;
    return [{ subject: WHOLE_HOST, cause: 'not seeded', detail }];
  }
  // A host that fails today cannot be imported, and `compilesToday` has reported it.
  if (served || host.refusal || !hasValidClassesToday(host) || (today?.kind === 'failure' && listedBy.length > 0))
    return [];
  if (host.mayBeGone === 'expired') return [unproved({ reason: 'expired' })];
  const why = byFallback ? 'only the fallback answers for it' : (certnameProblem(certname) ?? 'encapi answers 404');
  if (today?.kind === 'answer' && today.answer.classes.length === 0) {
    const detail = `${today.title} gives it no class, so site.pp and Hiera classify it, but ${why}; import it as a node without a role`;
    return [{ subject: WHOLE_HOST, cause: 'compiles today, will fail', detail }];
  }
  const detail = `known to ${listedBy.join(' and ') || 'encapi when the gate began'}, but ${why}`;
  return [{ subject: WHOLE_HOST, cause: 'not seeded', detail }];
}
