import type { DeclaredSet } from '../../core/model/declarations.ts';
import { yamlBlock } from '../../core/values/yaml-writer.ts';
import { type Hosts, hostsOf } from '../merge/hosts.ts';
import { INVENTORY_WRITERS } from '../write.ts';
import { type Encrypt, encryptedHosts, encryptedSet } from './encrypt.ts';
import { secretLines } from './places.ts';

/** Returns the inventory of an import that has none to merge with, its hosts, and the lines that report its secrets. */
export function newInventory(
  imported: DeclaredSet,
  notSecret: string[],
  encrypt: Encrypt | undefined,
): { text: string; hosts: Hosts; report: string[] } {
  const clear = hostsOf(imported);
  const hosts = encrypt ? encryptedHosts(clear, () => notSecret, encrypt) : clear;
  const heading = notSecret.length > 0 ? `${yamlBlock({ not_secret: notSecret })}\n` : '';
  return {
    text: heading + INVENTORY_WRITERS.yaml(encrypt ? encryptedSet(imported, notSecret, encrypt) : imported),
    hosts,
    report: secretLines(encrypt && clear, hosts, () => notSecret),
  };
}
