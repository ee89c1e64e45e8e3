import { LIMITS } from '../../core/errors/limits.ts';
import { formatPath, type Path } from '../../core/errors/problem.ts';
import { fromParameter, VALUE_NOT_SHOWN } from '../../core/errors/secret-names.ts';
import { holdsClearSecret } from '../../core/values/clear-secrets.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { readInventory } from '../read.ts';
import { type Difference, declarationsOf, differences, effectiveHosts, type Hosts, keysOf } from './hosts.ts';
import type { PlaceOf } from './report.ts';

function shown(value: Difference['after'], field: Path): string {
  if (value === undefined) return 'unset';
  return holdsClearSecret(value, fromParameter(field)) ? VALUE_NOT_SHOWN : yamlValue(value, 'inventory');
}

/** The ways in which the inventory at `draft` is invalid, or gives a node anything but what is `intended`. */
export function problemsOfDraft(draft: string, intended: Hosts, placeOf: PlaceOf): string[] {
  const { errors, declared, stack } = readInventory(draft);
  if (errors.length > 0) {
    // The lines of a text that is never written would mislead.
    const withoutPlace = (error: string): string => error.replace(draft, '').replace(/^(?::\d+)?: /, '');
    return errors.slice(0, LIMITS.listedProblems).map(withoutPlace);
  }
  const read = effectiveHosts(declarationsOf(declared, stack));
  return keysOf(intended, read).flatMap((certname) => {
    const meant = intended.get(certname);
    const got = read.get(certname);
    if (!meant || !got) return `${placeOf(certname, [])}: ${certname} would ${meant ? 'be missing' : 'remain'}`;
    return differences(meant, got).map(
      ({ field, before, after }) =>
        `${placeOf(certname, field)}: ${certname}: ${formatPath(field)} should be ${shown(before, field)}, but would be ${shown(after, field)}`,
    );
  });
}
