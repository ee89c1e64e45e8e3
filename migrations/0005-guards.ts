/**
 * Constraints against two edits in psql: values nested deeper than a replica can walk, and deleting the
 * environment that a timed override returns to. NOT VALID leaves existing rows alone.
 */
export const guards = {
  isApplied: `select exists (
    select from pg_constraint where conrelid = 'nodes'::regclass and conname = 'timed_override_has_a_way_back')`,
  statements: `
alter table roles drop constraint if exists default_params_are_not_nested_too_deep,
  add constraint default_params_are_not_nested_too_deep check (not default_params @? 'strict $.**{256}') not valid;
alter table nodes drop constraint if exists values_are_not_nested_too_deep,
  add constraint values_are_not_nested_too_deep check (
    not params @? 'strict $.**{256}' and not classes @? 'strict $.**{256}') not valid,
  add constraint timed_override_has_a_way_back check (
    override_until is null or override_environment is distinct from environment or previous_environment is not null) not valid;
`,
};
