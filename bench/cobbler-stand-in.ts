import type { RequestListener } from 'node:http';

/** XML-RPC's answer to `get_systems`, reduced to the fields that name a host. */
export function systemsXml(
  systems: { name: string; hostname?: string; dnsNames: string[]; bmcNames?: string[] }[],
): string {
  const member = (name: string, value: string): string =>
    `<member><name>${name}</name><value>${value}</value></member>`;
  const text = (name: string, value: string): string => member(name, `<string>${value}</string>`);
  const struct = (...members: string[]): string => `<struct>${members.join('')}</struct>`;
  const values = systems.map(({ name, hostname = '', dnsNames, bmcNames = [] }) => {
    const interfaces = dnsNames.map((dnsName, index) =>
      member(
        `eth${index}`,
        struct(text('dns_name', dnsName), text('interface_type', bmcNames.includes(dnsName) ? 'bmc' : 'na')),
      ),
    );
    return `<value>${struct(text('name', name), text('hostname', hostname), member('interfaces', struct(...interfaces)))}</value>`;
  });
  return `<?xml version='1.0'?><methodResponse><params><param><value><array><data>${values.join('\n')}</data></array></value></param></params></methodResponse>`;
}

/** Answers as Cobbler does, from a map of dns_name to YAML. The map may change while it serves. */
export function cobblerHandler(answers: Map<string, string>, systems?: string): RequestListener {
  return (request, response) => {
    const listed = (): string => systemsXml([...answers.keys()].map((name) => ({ name, dnsNames: [name] })));
    const [, host] = request.url?.match(/^\/cblr\/svc\/op\/puppet\/hostname\/(.+)$/) ?? [];
    if (host) response.end(answers.get(decodeURIComponent(host)) ?? 'classes: {}\nparameters: {}\n');
    else if (request.url === '/cobbler_api' && request.method === 'POST') response.end(systems ?? listed());
    else response.writeHead(404).end();
  };
}
