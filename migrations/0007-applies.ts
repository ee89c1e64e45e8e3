/** The last apply of each stack, and the tofu state that holds the stack. Release 0.1.0 neither reads nor needs it. */
export const applies = {
  isApplied: `select exists (
    select from pg_tables where schemaname = 'encapi_additions' and tablename = 'last_applies')`,
  statements: `
create table encapi_additions.last_applies (
  stack text primary key,
  at timestamptz not null,
  actor text not null,
  -- Those that it listed.
  environments text[] not null,
  -- The columns below are set by the commits of tofu.
  holder text,
  basis text,
  sensitive text[] not null default '{}',
  -- A restore gives the row another xmin, and leaves this as it was.
  xid xid8
);
create index last_applies_holder on encapi_additions.last_applies (holder);
`,
};
