import { Readable } from 'node:stream';
import { SaxesParser } from 'saxes';
import { printable, shorten } from '../core/text/display.ts';
import { type Remote, RemoteError } from './remote.ts';

export interface CobblerSystem {
  name: string;
  hostname: string;
  /** Cobbler finds a host by these, never by the system's name. */
  dnsNames: string[];
  /** Those of them that belong to a BMC. */
  bmcNames: string[];
}

/** The name that fits the system's hostname or its name best, else the first that is not a BMC's. */
export function primaryName({ name, hostname, dnsNames, bmcNames }: CobblerSystem): string | undefined {
  const firstLabel = (text: string): string => text.replace(/\..*/, '');
  const fits = (part: (text: string) => string): (string | undefined)[] =>
    [hostname, name].map((own) => dnsNames.find((dnsName) => part(dnsName).toLowerCase() === part(own).toLowerCase()));
  return [...fits(String), ...fits(firstLabel), ...dnsNames.filter((dnsName) => !bmcNames.includes(dnsName))].find(
    Boolean,
  );
}

const GET_SYSTEMS = '<?xml version="1.0"?><methodCall><methodName>get_systems</methodName><params/></methodCall>';

/** The reply has 7 KB per system, of which a few fields matter. So it is read as it streams in, and not kept. */
async function readSystems(chunks: AsyncIterable<string>): Promise<CobblerSystem[]> {
  const systems: CobblerSystem[] = [];
  const members: string[] = [];
  const parser = new SaxesParser();
  let text = '';
  let isList = false;
  let nic: Record<string, string> = {};
  parser.on('text', (more) => {
    text += more;
  });
  parser.on('opentag', ({ name }) => {
    text = '';
    if (name === 'array' && members.length === 0) isList = true;
    if (name === 'struct' && members.length === 0) systems.push({ name: '', hostname: '', dnsNames: [], bmcNames: [] });
  });
  parser.on('closetag', ({ name }) => {
    const [field, , interfaceField] = members;
    const system = systems.at(-1);
    const value = name === 'string' || name === 'value' ? text.trim() : '';
    if (name === 'name') members.push(text);
    else if (name === 'member') members.pop();
    else if (name === 'struct' && field === 'interfaces' && members.length === 2) {
      if (nic.dns_name) system?.dnsNames.push(nic.dns_name);
      if (nic.dns_name && nic.interface_type === 'bmc') system?.bmcNames.push(nic.dns_name);
      nic = {};
    } else if (value && system) {
      if (field === 'faultString') throw new Error(`XML-RPC fault: ${printable(shorten(value, 200))}`);
      if ((field === 'name' || field === 'hostname') && members.length === 1) system[field] = value;
      // Cobbler's XML-RPC writes null as a tilde.
      if (field === 'interfaces' && interfaceField && value !== '~') nic[interfaceField] = value;
    }
    text = '';
  });
  for await (const chunk of chunks) parser.write(chunk);
  parser.close();
  if (!isList) throw new Error('the answer is not an XML-RPC list of systems');
  return systems;
}

const PORT_ADVICE =
  'stock Cobbler 3 serves /cobbler_api on port 80 only, so try http://, or take the hosts from --hosts or PuppetDB';

/** Asks Cobbler's XML-RPC API. */
export async function listSystems(remote: Remote): Promise<CobblerSystem[]> {
  const request = { method: 'POST', body: GET_SYSTEMS, headers: { 'content-type': 'text/xml' } };
  try {
    return await remote.call('/cobbler_api', request, ({ body }) =>
      readSystems(Readable.from(body, { objectMode: false }).setEncoding('utf8')),
    );
  } catch (error) {
    throw error instanceof RemoteError && error.status === 404 ? new Error(`${error.message}; ${PORT_ADVICE}`) : error;
  }
}
