import { load } from 'js-yaml';

export const EL9 = {
  name: 'el9',
  match: { facts: { 'os.family': 'RedHat', 'os.release.major': { at_least: 9 } } },
  classes: { 'profiles::dnf': {} },
};

export const WEB = {
  name: 'web',
  match: { trusted: { 'extensions.pp_role': 'web' } },
  admit: { role: 'roles::web', environment: 'production' },
};

export function os(family, major) {
  return { 'os.family': family, 'os.release.major': String(major) };
}

/** Looks a host up as the terminus does. `sent` has `facts`, `trusted` or both. */
export async function runOf(encapi, certname, sent, options) {
  const reply = await encapi.request('POST', `/api/v1/nodes/${certname}/enc`, sent, options);
  return { ...reply, answer: reply.status === 200 ? load(reply.text) : undefined };
}

/** Imports the same facts, by their paths under `facts`, for each host. */
export function know(encapi, certnames, facts, seen_at) {
  const values = Object.fromEntries(Object.entries(facts).map(([path, value]) => [`facts.${path}`, value]));
  return encapi.client.importFacts(certnames.map((certname) => ({ certname, values, seen_at })));
}
