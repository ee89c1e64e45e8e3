/** What the server keeps of a stack's last apply, besides what version 7 does. */
export const applies = `
alter table encapi_internal.last_applies
  -- A digest of each role and environment that the apply defined. Another stack's definition may pass to this one.
  add column definitions text[] not null default '{}',
  -- The nodes of the holder's last commit, which are those that the plan of its destroy shows.
  add column certnames text[] not null default '{}',
  -- See core/plan/marks.ts.
  add column report text,
  add column has_copy boolean not null default false;
update encapi_internal.last_applies as applied
  set certnames = array(select certname from nodes where nodes.stack = applied.stack) where holder is not null;
`;
