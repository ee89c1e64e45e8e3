import { TESTING } from '../core/model/placement.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../core/values/json.ts';
import type { Harvest } from '../inventory/from-import.ts';
import { readInput } from '../io/text-file.ts';
import { ALL_TEXT, readYamlFile } from '../io/yaml-file.ts';

// What the sources share that read hosts out of another tool's YAML or JSON.

export interface ManifestFlags {
  roleKey: string;
  environmentKey: string;
  domain?: string;
  dropParam?: string[];
}

export async function readManifests(file: string | undefined): Promise<{ name: string; documents: Json[] }> {
  const { name, text } = await readInput(file);
  return {
    name,
    documents: readYamlFile(name, text, ALL_TEXT),
  };
}

export function mapAt(parent: Json | undefined, key: string): JsonObject {
  const value = isJsonObject(parent) ? own(parent, key) : undefined;
  return isJsonObject(value) ? value : {};
}

export function textAt(parent: Json | undefined, key: string): string | undefined {
  const value = isJsonObject(parent) ? own(parent, key) : undefined;
  return typeof value === 'string' && value !== '' ? value : undefined;
}

export interface DescribedHost {
  name: string;
  certname: string | undefined;
  role: string | undefined;
  environment: string | undefined;
  params?: JsonObject;
}

export function toHarvest(hosts: DescribedHost[], { roleKey, environmentKey, domain }: ManifestFlags): Harvest {
  const harvest: Harvest = { nodes: [], findings: [] };
  for (const { name, certname: given, role, environment, params } of hosts) {
    const certname = given ?? (domain && !name.includes('.') ? `${name}.${domain.replace(/^\./, '')}` : name);
    const say = (message: string): void => void harvest.findings.push({ host: certname, message });
    if (role === undefined) {
      say(`left out: it has no ${roleKey}`);
      continue;
    }
    if (environment === undefined) say(`it has no ${environmentKey}; imported as testing, in which the agent chooses`);
    if (!certname.includes('.')) say('the certname has no domain; --domain adds one');
    harvest.nodes.push({ certname, role, environment: environment ?? TESTING, params });
  }
  return harvest;
}
