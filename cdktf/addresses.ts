import type { Section } from '../core/model/records.ts';

// Resource names are part of users' state, so these never change. Each is one-to-one on valid names:
// CDKTF's own ids drop dots, which makes `a.bc` and `ab.c` the same resource.

function nodeAddress(certname: string): string {
  const escaped = certname.replace(/[+@:=~,]/g, (character) => `X${character.charCodeAt(0).toString(16)}`);
  return `node_${escaped.replaceAll('_', 'U').replaceAll('.', '_')}`;
}

/** A group has no resource, because the list of changes shows it together with the nodes that it reaches. */
export type ResourceSection = Exclude<Section, 'groups'>;

export function hasResources(section: Section): section is ResourceSection {
  return section !== 'groups';
}

const ADDRESSES: Record<ResourceSection, (name: string) => string> = {
  nodes: nodeAddress,
  roles: (name) => `role_${name.replaceAll('::', '-')}`,
  environments: (name) => `environment_${name}`,
};

export function recordAddress(section: ResourceSection, name: string): string {
  return ADDRESSES[section](name);
}

/** Any text, one-to-one, as part of a resource name. */
export function identifier(text: string): string {
  return text.replace(/[^A-Za-z0-9-]/gu, (character) => `_${character.codePointAt(0)?.toString(16)}_`);
}
