import { expect } from 'vitest';
import { openPage } from './browser.ts';
import { gate, hostsFile } from './cutover.ts';
import { COMPILER, nodes, startEncapi } from './encapi.ts';
import { cobblerAnswer, serveCobbler } from './stand-ins.ts';

export const HOSTS = nodes(3);

/** Resolves once the lookups are stored. It asks through a new replica, which has not recorded any node in this minute. */
export async function compilerAsks({ databaseUrl }, certnames, compiler = COMPILER) {
  const replica = await startEncapi({ DATABASE_URL: databaseUrl });
  for (const certname of certnames) await replica.lookUp(certname, '', compiler);
  await replica.stop();
}

export async function everyNodeAsks(encapi) {
  await compilerAsks(encapi, await encapi.certnames());
}

/** Moves the past back. With `stillAsking`, the compilers have gone on asking for the nodes all that time. */
export function pass({ sql }, interval, { stillAsking }) {
  const [span, quiet] = [`interval '${interval}'`, `interval '${stillAsking ? 0 : interval}'`];
  const last = `case result when 'known' then ${quiet} else ${span} end`;
  return sql(`
    update nodes set created_at = created_at - ${span};
    update encapi_internal.gate_results set at = at - ${span};
    update encapi_internal.lookups set first_at = first_at - ${span}, compiler_first_at = compiler_first_at - ${span},
      last_at = last_at - ${last}, compiler_last_at = compiler_last_at - ${last};
    update encapi_internal.compilers set since = since - ${span}, last_at = last_at - ${quiet},
      pause_ended_at = pause_ended_at - ${span};
    update encapi_internal.periods set since = since - ${span}, until = until - ${span}`);
}

/** A seeded encapi beside a Cobbler that agrees with it. No compiler has asked yet. */
export async function beforeRepointing({ hosts = HOSTS, env } = {}) {
  const certnames = hosts.map(({ certname }) => certname);
  const cobbler = await serveCobbler(Object.fromEntries(certnames.map((certname) => [certname, cobblerAnswer()])));
  const encapi = await startEncapi(env?.(cobbler));
  await encapi.seed(hosts);
  const list = hostsFile(certnames);
  const compare = (...flags) => gate(encapi, '--cobbler-url', cobbler.url, '--hosts', list, ...flags);
  const page = await openPage(encapi.url);
  const unmet = async (path = '/ui') => {
    await page.goto(path);
    return (await page.locator('.unmet > div').allInnerTexts()).map((text) => text.replace(/\s+/g, ' ').trim());
  };
  return { encapi, cobbler, certnames, list, page, compare, unmet };
}

/** A cutover from Cobbler whose nodes have asked encapi for `watched`, and whose gate was open after that. */
export async function cutover({ watched = '25 hours', ...options } = {}) {
  const estate = await beforeRepointing(options);
  await everyNodeAsks(estate.encapi);
  await pass(estate.encapi, watched, { stillAsking: true });
  expect((await estate.compare()).open).toBe(true);
  return estate;
}
