/** No change would outdate a result that claims a revision which did not exist yet. Without one, it proves nothing. */
export const gateResults = `
update encapi_internal.gate_results as result set report = report - 'revision'
where report -> 'revision' > to_jsonb(coalesce((select max(revision) from encapi_internal.changesets where at <= result.at), 0));
`;
