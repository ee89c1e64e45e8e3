import { NO_VALUES } from '../core/model/declarations.ts';
import { TESTING } from '../core/model/placement.ts';
import { isJsonObject, type Json, type JsonObject, own } from '../core/values/json.ts';
import type { ImportedNodes } from '../inventory/from-import.ts';
import { readInput } from '../io/text-file.ts';
import { readYamlFile } from '../io/yaml-file.ts';
import { type HostList, noEnvironmentNote, type RoleMap, type SourceSettings } from './source.ts';

// What the sources share that read hosts out of another tool's YAML or JSON.

export interface ManifestSettings extends SourceSettings {
  roleKey: string;
  environmentKey: string;
  domain?: string;
  mapRole?: RoleMap;
}

export async function readManifests(file: string | undefined): Promise<{ name: string; documents: Json[] }> {
  const { name, text } = await readInput(file);
  return {
    name,
    documents: readYamlFile(name, text),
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

export function toHostList(hosts: DescribedHost[], settings: ManifestSettings): HostList {
  const { roleKey, environmentKey, domain, mapRole } = settings;
  const { nodes, notes }: ImportedNodes = { nodes: [], notes: [] };
  const certnames: string[] = [];
  for (const { name, certname: given, role, environment, params = {} } of hosts) {
    const certname = given ?? (domain && !name.includes('.') ? `${name}.${domain.replace(/^\./, '')}` : name);
    certnames.push(certname);
    const say = (cause: string): void => void notes.push({ host: certname, cause });
    if (role === undefined) {
      say(`left out: it has no ${roleKey}`);
      continue;
    }
    if (environment === undefined) say(noEnvironmentNote(environmentKey).cause);
    if (!certname.includes('.')) say('the certname has no domain; --domain adds one');
    nodes.push({
      certname,
      role: mapRole?.get(role) ?? role,
      environment: environment ?? TESTING,
      ...NO_VALUES,
      params,
    });
  }
  return { certnames, nodes, hostNotes: notes };
}
