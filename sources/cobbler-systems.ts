import { Readable } from 'node:stream';
import { SaxesParser } from 'saxes';
import { printable, shorten } from '../core/text/display.ts';

import type { Remote } from './remote.ts';

export interface CobblerSystem {
  name: string;
  /** Cobbler finds a host by these, never by the system's name. */
  dnsNames: string[];
}

const GET_SYSTEMS = '<?xml version="1.0"?><methodCall><methodName>get_systems</methodName><params/></methodCall>';

/** The reply has 7 KB per system, of which two fields matter. So it is read as it streams in, and not kept. */
async function readSystems(chunks: AsyncIterable<string>): Promise<CobblerSystem[]> {
  const systems: CobblerSystem[] = [];
  const members: string[] = [];
  const parser = new SaxesParser();
  let text = '';
  let isList = false;
  parser.on('text', (more) => {
    text += more;
  });
  parser.on('opentag', ({ name }) => {
    text = '';
    if (name === 'array' && members.length === 0) isList = true;
    if (name === 'struct' && members.length === 0) systems.push({ name: '', dnsNames: [] });
  });
  parser.on('closetag', ({ name }) => {
    const [field, , interfaceField] = members;
    const system = systems.at(-1);
    const value = name === 'string' || name === 'value' ? text.trim() : '';
    if (name === 'name') members.push(text);
    else if (name === 'member') members.pop();
    else if (value && system) {
      if (field === 'faultString') throw new Error(`XML-RPC fault: ${printable(shorten(value, 200))}`);
      if (field === 'name' && members.length === 1) system.name = value;
      // Cobbler's XML-RPC writes null as a tilde.
      if (field === 'interfaces' && interfaceField === 'dns_name' && value !== '~') system.dnsNames.push(value);
    }
    text = '';
  });
  for await (const chunk of chunks) parser.write(chunk);
  parser.close();
  if (!isList) throw new Error('the answer is not an XML-RPC list of systems');
  return systems;
}

/** Asks Cobbler's XML-RPC API. */
export function listSystems(remote: Remote): Promise<CobblerSystem[]> {
  const request = { method: 'POST', body: GET_SYSTEMS, headers: { 'content-type': 'text/xml' } };
  return remote.call('/cobbler_api', request, ({ body }) =>
    readSystems(Readable.from(body, { objectMode: false }).setEncoding('utf8')),
  );
}
