import { cpSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { encodeSet } from '../core/codec/records.ts';
import { formatProblem } from '../core/errors/problem.ts';
import type { DeclaredSet } from '../core/model/declarations.ts';
import { nameOf, SECTIONS } from '../core/model/records.ts';
import { hasResources, recordAddress } from './addresses.ts';
import { asConfiguration, PROVIDERS } from './blocks/block.ts';
import { estateBlocks } from './blocks/index.ts';
import { gateProgram, SCRIPT } from './files.ts';
import { inertJson } from './inert-json.ts';
import { encodePart } from './payload.ts';
import { type EncapiEstateProps, propProblems } from './props.ts';
import { triggersOf } from './triggers.ts';

/**
 * Writes what an `EncapiStack` of this set would, without CDKTF, so that tofu can run it in `folder` itself. Other files
 * there, the state among them, stay. It names no backend, so that users can in a file beside it.
 */
export function synthesize(declared: DeclaredSet, folder: string, props: EncapiEstateProps & { stack: string }): void {
  const problems = propProblems(props);
  if (problems.length > 0) throw new Error(problems.map(formatProblem).join('\n'));
  const asset = (file: string): string => {
    cpSync(file, join(folder, 'assets', basename(file)));
    return `assets/${basename(file)}`;
  };
  const records = (props.nodeResources === false ? [] : SECTIONS.filter(hasResources)).flatMap((section) =>
    (declared[section] ?? []).map((declaration) => ({
      address: ['resource', 'null_resource', recordAddress(section, nameOf(declaration))],
      body: { triggers: triggersOf(declaration), depends_on: ['null_resource.commit'] },
    })),
  );
  const blocks = estateBlocks({
    prefix: '',
    stack: props.stack,
    scriptPath: asset(SCRIPT),
    payload: 'local.payload',
    recordResources: records.map(({ address }) => address.slice(1).join('.')),
    gate: props.gate && { options: inertJson(props.gate), programPath: asset(gateProgram()) },
  });
  const configuration = asConfiguration([
    { address: ['terraform', 'required_providers'], body: PROVIDERS },
    ...blocks,
    ...records,
    { address: ['locals'], body: { payload: encodePart(encodeSet(declared)) } },
  ]);
  writeFileSync(join(folder, 'cdk.tf.json'), `${JSON.stringify(configuration, null, 2)}\n`);
}
