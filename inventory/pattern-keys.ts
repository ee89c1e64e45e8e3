import { toDeclaration } from '../core/classify/enc-answer.ts';
import type { EncAnswer } from '../core/classify/enc-fields.ts';
import { nearestCertnames } from '../core/validate/patterns.ts';
import { isEmpty } from '../core/values/json.ts';
import { inOwnOrder } from '../core/values/value.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';

// Some ENCs keep their documents under patterns of host names. In encapi, a group that admits hosts does that job.

export function isPattern(key: string): boolean {
  return /[*?^$\\[(|/]|\.\+/.test(key);
}

/** Shows the group that gives the hosts which fit `key` this answer. It quotes no value, since one may be a secret. */
export function groupAdvice(key: string, answer: EncAnswer): string {
  const { role, environment, params, classes } = toDeclaration(key, answer, true);
  const admit = inOwnOrder({ role: role ?? undefined, environment: environment ?? undefined });
  const patterns = nearestCertnames(key) ?? ['PATTERN'];
  const match = inOwnOrder({ certname: patterns.length === 1 ? patterns[0] : patterns, role: role ?? undefined });
  const rest = [!isEmpty(classes) && 'classes', !isEmpty(params) && 'params'].filter(Boolean);
  const group = `{match: ${yamlValue(match)}, admit: ${yamlValue(admit)}${rest.map((field) => `, ${field}: ...`).join('')}}`;
  return `is a pattern, and a node is one host. In an inventory, write groups: {NAME: ${group}}, where * stands for any text`;
}
