/** These keep the console quick however long the history is. A changed node adds no entry to any of them. */
export const indexes = `
create index if not exists changesets_of_stacks on encapi_internal.changesets (stack, at) where stack is not null;
create index if not exists changes_that_redact on encapi_internal.changes (changeset) where kind = 'redaction';
create index if not exists changes_that_admit on encapi_internal.changes (id) where kind = 'group' and after ->> 'admit' is not null;
`;
