import { ApiError } from '../client/api-error.ts';
import type { EncapiClient } from '../client/client.ts';
import { Groups } from '../core/match/groups.ts';
import { byName, type Group } from '../core/model/records.ts';
import type { HostFactsView } from '../core/schemas/facts.ts';

/** The last known facts by certname. It asks the server only if one of the groups needs them. */
export async function knownFactsFor(client: EncapiClient, groups: Groups): Promise<Map<string, HostFactsView>> {
  if (groups.sentFields.length === 0) return new Map();
  try {
    return byName(await client.facts());
  } catch (error) {
    if (!(error instanceof ApiError) || ![401, 403].includes(error.status)) throw error;
    throw new Error('rules read facts, which only a token that may read history is shown; set ENCAPI_TOKEN');
  }
}

/** The groups with the facts that the server knows. */
export async function withKnownFacts(client: EncapiClient, list: Iterable<Group>): Promise<Groups> {
  const groups = new Groups(list);
  const known = await knownFactsFor(client, groups);
  return groups.knowing((certname) => known.get(certname)?.values);
}
