/** A secret for signing reaches no further than the token that issued it. */
export const enrollments = `
alter table encapi_internal.enrollments
  -- The name of that token, if it is a named one.
  add column token text,
  -- The pattern of its stacks, if it is limited to some.
  add column stacks text,
  -- By name, the values of which the request must have one for an extension.
  add column extensions jsonb;
`;
