import type { Command } from 'commander';
import type { Collection, EncapiClient } from '../../client/client.ts';
import { decodeFields } from '../../core/codec/records.ts';
import { toWritten } from '../../core/codec/written.ts';
import { yamlBlock } from '../../core/values/yaml-writer.ts';
import { clientFor, defineRead, defineWrite, type JsonFlag, type WriteFlags } from '../options.ts';
import { show } from '../output.ts';

export function recordText(record: object): string {
  return yamlBlock(toWritten(decodeFields(record))).join('\n');
}

/** `get` and `delete`, which are the same for nodes, roles and statuses. */
export function addGetAndDelete(
  group: Command,
  example: string,
  collection: (client: EncapiClient) => Pick<Collection<object, never>, 'get' | 'delete'>,
): void {
  const kind = group.name();
  const argument = kind === 'node' ? '<certname>' : '<name>';
  defineRead(group, `get ${argument}`, `Show a ${kind}`, `encapi ${kind} get ${example}`).action(
    async (name: string, flags: JsonFlag) => show(flags, await collection(clientFor()).get(name), recordText),
  );
  defineWrite(group, `delete ${argument}`, `Delete a ${kind}`, `encapi ${kind} delete ${example}`).action(
    async (name: string, flags: WriteFlags) => {
      await collection(clientFor(flags)).delete(name);
      show(flags, { deleted: kind, name }, () => `deleted ${kind} ${name}`);
    },
  );
}
