import { VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import { type FieldChange, parameterOfField } from '../model/field-changes.ts';
import type { Change } from '../schemas/stacks.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import type { Json } from '../values/json.ts';

// Keeps clear secrets out of plans, which end up in CI logs and pull requests.

/** Hides each old or new value of a parameter or class parameter for which `isSecret` holds. */
export function withValuesHidden(
  change: Change,
  isSecret: (value: Json, parameter: string) => boolean,
  nameOf = parameterOfField,
): Change {
  const hiddenField = (field: FieldChange): FieldChange => {
    const parameter = nameOf(field.field);
    const hidden = { ...field };
    for (const side of ['before', 'after'] as const) {
      if (parameter === undefined || field[side] === undefined || !isSecret(field[side], parameter)) continue;
      hidden[side] = VALUE_NOT_SHOWN;
      hidden[`exact_${side}`] = VALUE_NOT_SHOWN;
    }
    return hidden;
  };
  return { ...change, fields: change.fields.map(hiddenField) };
}

export function withSecretsHidden(change: Change): Change {
  return withValuesHidden(
    change,
    (value, parameter) => holdsClearSecret(value, [parameter]),
    (field) => (field === 'match' ? field : parameterOfField(field)),
  );
}
