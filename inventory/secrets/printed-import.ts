import type { DeclaredSet } from '../../core/model/declarations.ts';
import { hostsOf } from '../merge/hosts.ts';
import { INVENTORY_WRITERS } from '../write.ts';
import { withSecretsEncrypted } from './encrypt.ts';
import type { EyamlKey } from './eyaml-key.ts';
import { secretLines } from './places.ts';

/** Returns the inventory of an import that goes into no file, and the lines that report its secrets. */
export function printedImport(imported: DeclaredSet, key: EyamlKey | undefined): { text: string; report: string[] } {
  const notSecret: string[] = [];
  const written = key ? withSecretsEncrypted(imported, notSecret, (text) => key.encrypt(text)) : imported;
  return {
    text: INVENTORY_WRITERS.yaml(written),
    report: secretLines(key && hostsOf(imported), hostsOf(written), notSecret),
  };
}
