import { load } from 'js-yaml';

export const SYDNEY = {
  name: 'sydney',
  match: { params: { address: { in_subnet: '198.18.30.0/24' } } },
  params: { region: 'syd1' },
};

export const BURST = {
  name: 'burst',
  match: { certname: 'wrk-*.example.net' },
  admit: { role: 'roles::worker', environment: 'production' },
  params: { pool: 'burst' },
};

export function everyNode(name, fields) {
  return { name, match: { certname: '*' }, ...fields };
}

/** Applies a stack that has only these groups. */
export function share(encapi, groups, more) {
  return encapi.seed([], { groups, ...more }, 'shared');
}

/** What a compiler with the default settings gets. */
export async function answerOf(encapi, certname) {
  const { status, text } = await encapi.lookUp(certname);
  return status === 200 ? load(text) : status;
}

const REGIONS = ['syd1', 'mel1', 'akl1'];

/** 400 nodes in 3 regions and 25 roles, with values by region, rack and OS. A node states only what is its own. */
export function regionalEstate() {
  const lines = (count, line) => Array.from({ length: count }, (_, index) => `  ${line(index)}\n`).join('');
  const region = (index) => `${REGIONS[index]}:
    match: {params: {address: {in_subnet: 198.18.${index}.0/24}}}
    params:
      region: ${REGIONS[index]}
      dns: [198.18.${index}.253, 198.18.${index}.254]
      proxy: proxy.${REGIONS[index]}.example.net
    classes: {ntp: {server: ntp.${REGIONS[index]}.example.net}}`;
  const rack = (index) =>
    `rack-${index}: {match: {params: {rack: r${index}}}, params: {switch: sw${index}, pdu: pdu${index}}}`;
  const system = (index) =>
    `el${index + 8}: {match: {params: {os_major: ${index + 8}}}, params: {epel: "${index + 8}"}}`;
  const node = (index) =>
    `n${index}.example.net: {role: "roles::r${index % 25}", params: ` +
    `{address: 198.18.${index % 3}.${Math.floor(index / 3) + 1}, rack: r${index % 12}, os_major: ${8 + (index % 2)}}}`;
  return `defaults: {environment: production}
groups:
${lines(3, region)}${lines(12, rack)}${lines(2, system)}nodes:
${lines(400, node)}`;
}
