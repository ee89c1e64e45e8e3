import { isBlank, readAsWritten, readForImport, type ValueChange } from '../core/classify/enc-answer.ts';
import { formatPath, type Path, type Problem } from '../core/errors/problem.ts';
import { counted, someOf } from '../core/text/display.ts';
import { wirePath, withoutTrailingSlash } from '../core/text/urls.ts';
import type { Json } from '../core/values/json.ts';
import { Foreign, plainOf, RubySymbol, type Scalar } from '../core/values/value.ts';
import { readAsPyYaml } from '../core/values/yaml-scalars.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import { listSystems } from './cobbler-systems.ts';
import { Remote } from './remote.ts';
import {
  type HostList,
  noEnvironmentNote,
  type Purpose,
  type Source,
  type SourceAnswer,
  type SourceSettings,
} from './source.ts';

// Cobbler as a source: its systems by XML-RPC, and each host's answer from its Puppet route.

/** Cobbler's root, from any of the addresses by which people know it. */
function cobblerRoot(url: string): string {
  return withoutTrailingSlash(url.replace(/\/(?:cobbler_api|cobbler_web|cblr)(?:\/.*)?$/, ''));
}

async function listHosts(remote: Remote): Promise<HostList> {
  const systems = await listSystems(remote);
  const nameless = systems.filter(({ dnsNames }) => dnsNames.length === 0).map(({ name }) => name);
  const message = 'left out: no interface has a dns_name, so Cobbler cannot classify it';
  const summary = `not checked, for want of a dns_name: ${counted(nameless.length, 'Cobbler system')} (${someOf(nameless)})`;
  return {
    certnames: systems.flatMap(({ dnsNames }) => dnsNames),
    hostNotes: nameless.map((host) => ({ host, message })),
    notes: nameless.length > 0 ? [summary] : [],
  };
}

function described(value: Scalar): string {
  if (value instanceof Foreign) return `${value.description}, which fails the whole run`;
  if (value instanceof RubySymbol) return `the Symbol ${value.name}`;
  return typeof value === 'string' ? JSON.stringify(value) : yamlValue(value);
}

function changeText({ path, stored, read }: ValueChange): string {
  const place = formatPath(path);
  if (stored instanceof Foreign)
    return `${place} is ${stored.description}, which cannot be kept exactly; imported as ${JSON.stringify(stored.text)}`;
  return `${place} is ${described(stored)} in Cobbler, but Puppet has been reading ${described(read)}; it will now get Cobbler's value`;
}

function tildeNotes(value: Json, path: Path): Problem[] {
  if (typeof value === 'object' && value !== null) {
    return Object.entries(value).flatMap(([key, item]) => tildeNotes(item, [...path, key]));
  }
  const message = `${formatPath(path)} is the text "~", probably a null that Cobbler turned into text; imported as it is`;
  return value === '~' ? [{ path, message }] : [];
}

function readWithNotes(text: string): SourceAnswer {
  const { changes, ...answer } = readForImport(text, readAsPyYaml);
  if (isBlank(answer)) {
    const message = 'left out: Cobbler does not know this host, and answers 200 with an empty document';
    return { ...answer, notes: [{ path: [], message }] };
  }
  const notes = [
    ...(answer.environment === undefined ? [{ path: ['environment'], message: noEnvironmentNote('status') }] : []),
    ...changes.map((change) => ({ path: change.path, message: changeText(change) })),
    ...tildeNotes(plainOf({ classes: Object.fromEntries(answer.classes), parameters: answer.parameters }), []),
  ];
  return { ...answer, notes };
}

/** Cobbler writes its answers with PyYAML, so they are read as PyYAML means them. */
const READERS: Record<Purpose, (text: string) => SourceAnswer> = {
  answer: (text) => readAsWritten(text, readAsPyYaml),
  import: readWithNotes,
};

export function open({ server }: SourceSettings): Source {
  const remote = new Remote({ ...server, url: cobblerRoot(server.url) });
  return {
    hosts: () => listHosts(remote),
    // Cobbler never answers 404 for a host. A 404 means a wrong URL or a version without this route, and is a failure.
    classify: async (certname, purpose, signal) =>
      READERS[purpose](await remote.call(wirePath(certname), { signal }, ({ text }) => text())),
  };
}
