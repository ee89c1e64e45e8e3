import { declarationOf } from '../model/declarations.ts';
import type { Node, Role } from '../model/records.ts';
import type { NodeBody, RoleBody } from '../schemas/records.ts';
import type { Params } from '../values/value.ts';
import { mergedExact } from './exact-text.ts';
import { encodeNode, encodeRole, encodeValues } from './records.ts';

// A PUT keeps the fields that it leaves out and that the Go clients do not know. The stored `exact` goes on counting for
// the parameters that they send back unchanged.

export const KEPT_NODE_FIELDS = [
  'classes',
  'class_order',
  'verbatim',
  'send_class_params',
  'enc_variables',
  'no_environment',
  'exact',
  'not_secret',
] as const;

export function completeNodeBody(body: NodeBody, stored: Node | undefined): NodeBody {
  const kept = stored && encodeNode(declarationOf(stored));
  const fields = KEPT_NODE_FIELDS.map((field) => [field, body[field] ?? kept?.[field]]);
  return { ...body, ...Object.fromEntries(fields), exact: mergedExact(kept?.exact, body.exact) };
}

export function completeRoleBody(body: RoleBody, stored: Role | undefined): RoleBody {
  const kept = stored && encodeRole(stored);
  return {
    ...body,
    classes: body.classes ?? kept?.classes,
    class_order: body.class_order ?? kept?.class_order,
    not_secret: body.not_secret ?? kept?.not_secret,
    exact: mergedExact(kept?.exact, body.exact),
  };
}

/** The `exact` of a body, unless it only repeats the stored one. The JSON that a client has edited then wins. */
export function newExact(
  { exact }: { exact?: string | null },
  stored: { exact?: string } | undefined,
): string | undefined {
  return exact && exact !== stored?.exact ? exact : undefined;
}

/** The fields of a PUT that replace these parameters, so that no stored order or type outlives its value. */
export function replacing(field: 'params' | 'default_params', params: Params | undefined): object {
  if (!params) return {};
  const encoded = encodeValues({ [field]: params });
  return { ...encoded, exact: encoded.exact ?? `{${field}: {}}` };
}
