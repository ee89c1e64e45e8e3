/** These keep the console quick however long the history is. A changed node adds no entry to any of them. */
export const indexes = `
-- An adoption has made a changeset in this transaction, and Postgres indexes no table while a trigger on it is waiting.
set constraints encapi_internal.encapi_seal immediate;
create index if not exists changesets_of_stacks on encapi_internal.changesets (stack, at) where stack is not null;
set constraints encapi_internal.encapi_seal deferred;
create index if not exists changes_that_redact on encapi_internal.changes (changeset) where kind = 'redaction';
create index if not exists changes_of_rules on encapi_internal.changes (id) where kind = 'group'
  and (before -> 'match', before -> 'admit', before -> 'stack') is distinct from (after -> 'match', after -> 'admit', after -> 'stack');
`;
