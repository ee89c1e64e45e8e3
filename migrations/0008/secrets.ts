const column = `add column not_secret jsonb constraint not_secret_is_a_list_of_names check (
  jsonb_typeof(not_secret) = 'array' and not not_secret @? 'strict $[*] ? (@.type() != "string")')`;

/** Names whose values only look like secrets. They change no answer. */
export const notSecret = `
alter table nodes ${column};
alter table roles ${column};
alter table encapi_internal.groups ${column};
`;
