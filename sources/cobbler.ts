import pLimit from 'p-limit';
import { withBar } from '../cli/progress.ts';
import { isBlank, readCobblerAnswer, toDeclaration, type ValueChange } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import { formatPath, type Path } from '../core/errors/problem.ts';
import { counted, printable, quote } from '../core/text/display.ts';
import { isEmpty, type Json } from '../core/values/json.ts';
import { type Harvest, isDropped } from '../inventory/from-import.ts';
import { readInput } from '../io/text-file.ts';
import { COBBLER_CONCURRENCY, type Cobbler } from './cobbler-systems.ts';
import { type ConnectionFlags, openCobbler, openPuppetDb } from './connections.ts';

export interface CobblerFlags extends ConnectionFlags {
  url: string;
  hosts?: string;
  concurrency?: number;
  dropParam?: string[];
}

/** After this many failures Cobbler is down, and asking on would only add to its load. */
const GIVE_UP_AFTER = 20;

async function hostsInFile(path: string): Promise<string[]> {
  const { name, text } = await readInput(path);
  return text.split(/\r\n?|\n/).flatMap((line, index) => {
    const host = line.replace(/#.*/, '').trim();
    if (/^[\w.-]*$/.test(host)) return host || [];
    throw new Error(
      `${name}:${index + 1}: ${quote(host)} is not a host name; give one a line, and start other lines with #`,
    );
  });
}

async function listHosts(cobbler: Cobbler, flags: CobblerFlags, { findings }: Harvest): Promise<string[]> {
  if (flags.hosts !== undefined) return hostsInFile(flags.hosts);
  if (flags.puppetdbUrl !== undefined) {
    return (await openPuppetDb(flags.puppetdbUrl, flags, process.env).activeNodes()).map(({ certname }) => certname);
  }
  const systems = await cobbler.systems();
  for (const { name, dnsNames } of systems) {
    if (dnsNames.length === 0)
      findings.push({ host: name, message: 'left out: no interface has a dns_name, so Cobbler cannot classify it' });
  }
  return systems.flatMap(({ dnsNames }) => dnsNames);
}

function remarkText(remark: ValueChange): string {
  const place = formatPath(remark.path);
  if (remark.kind === 'inexact')
    return `${place} is ${remark.stored}, which cannot be kept exactly; imported as ${JSON.stringify(remark.kept)}`;
  const read = remark.read.foreign ?? JSON.stringify(remark.read.value);
  return `${place} is ${JSON.stringify(remark.stored)} in Cobbler, but Puppet has been reading ${read}; it will now get Cobbler's value`;
}

function tildes(value: Json, path: Path): Path[] {
  if (typeof value !== 'object' || value === null) return value === '~' ? [path] : [];
  return Object.entries(value).flatMap(([key, item]) => tildes(item, [...path, key]));
}

function addHost(host: string, text: string, dropParams: string[], { nodes, findings }: Harvest): void {
  const say = (message: string): void => void findings.push({ host, message });
  const answer = readCobblerAnswer(text);
  const node = toDeclaration(host, answer);
  if (!node) {
    say(
      isBlank(answer)
        ? 'left out: Cobbler does not know this host, and answers 200 with an empty document'
        : 'left out: it has no class',
    );
    return;
  }
  nodes.push(node);
  const isKept = ([section, name]: Path): boolean => section !== 'parameters' || !isDropped(String(name), dropParams);
  if (answer.environment === undefined) say('it has no status; imported as testing, in which the agent chooses');
  if (answer.classes.length > 1)
    say(`it has ${answer.classes.length} classes; the first, ${node.role}, becomes its role`);
  const parameterized = answer.classes.filter(([, params]) => !isEmpty(params)).map(([name]) => name);
  if (parameterized.length > 0) {
    say(
      `the list form drops the class parameters of ${parameterized.join(', ')}; they are kept, and ENCAPI_CLASS_PARAMS=true delivers them`,
    );
  }
  for (const remark of answer.remarks) if (isKept(remark.path)) say(remarkText(remark));
  for (const path of tildes({ classes: Object.fromEntries(answer.classes), parameters: answer.parameters }, []).filter(
    isKept,
  )) {
    say(`${formatPath(path)} is the text "~", probably a null that Cobbler turned into text; imported as it is`);
  }
}

export async function harvestCobbler(flags: CobblerFlags): Promise<Harvest> {
  const cobbler = openCobbler(flags.url, flags, process.env);
  const harvest: Harvest = { nodes: [], findings: [] };
  const hosts = new Set(await listHosts(cobbler, flags, harvest));
  const failures: string[] = [];
  let done = 0;
  await withBar('Asking Cobbler', (onProgress) =>
    pLimit(flags.concurrency ?? COBBLER_CONCURRENCY).map(hosts, async (host) => {
      if (failures.length >= GIVE_UP_AFTER) return;
      try {
        addHost(host, await cobbler.answer(host), flags.dropParam ?? [], harvest);
      } catch (error) {
        failures.push(printable(`${host}: ${messageOf(error)}`));
      }
      onProgress(++done, hosts.size);
    }),
  );
  if (failures.length === 0) return harvest;
  const untried = done < hosts.size ? `, and ${hosts.size - done} more were not tried` : '';
  throw new Error(
    [`nothing is imported: ${counted(failures.length, 'host')} could not be read${untried}`, ...failures.sort()].join(
      '\n',
    ),
  );
}
