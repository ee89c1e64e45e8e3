import { VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import { type FieldChange, parameterOfField } from '../model/field-changes.ts';
import type { Change } from '../schemas/stacks.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';

// Keeps clear secrets out of plans, which end up in CI logs and pull requests.

function hiddenField(change: FieldChange): FieldChange {
  const name = parameterOfField(change.field);
  const hidden = { ...change };
  for (const side of ['before', 'after'] as const) {
    if (name === undefined || !holdsClearSecret(change[side], [name])) continue;
    hidden[side] = VALUE_NOT_SHOWN;
    hidden[`exact_${side}`] = VALUE_NOT_SHOWN;
  }
  return hidden;
}

export function withSecretsHidden(change: Change): Change {
  return { ...change, fields: change.fields.map(hiddenField) };
}
