import { createRequire } from 'node:module';
import type { Construct } from 'constructs';
import type { Waiver } from '../core/schemas/gate.ts';
import type { ServerOptions, ServerUrls } from '../sources/open.ts';
import type { Block, Condition } from './blocks.ts';
import { commitBlocks } from './blocks.ts';
import { jsonTemplate } from './late-values.ts';
import {
  NullResource,
  TerraformAsset,
  TerraformDataSource,
  TerraformElement,
  TerraformLocal,
  TerraformResource,
} from './toolkit.ts';

/** The sources to check against, such as `cobblerUrl` and `puppetdbUrl`, and the accepted differences. */
export interface EncapiGateProps extends ServerUrls, ServerOptions {
  /** Hosts to leave out, in which * stands for any text. */
  readonly exclude?: string[];
  readonly waivers?: Waiver[];
}

export interface CommitProps {
  stack: string;
  /** Starts the name of every block. */
  prefix: string;
  /** An expression for the desired set; see payload.ts. */
  payload: string;
  gate?: EncapiGateProps;
}

/** A `check` block, which CDKTF has no class for. */
class Check extends TerraformElement {
  private readonly condition: Condition;

  constructor(scope: Construct, id: string, condition: Condition) {
    super(scope, id);
    this.condition = condition;
  }

  override toTerraform(): object {
    return { check: { [this.friendlyUniqueId]: { assert: [this.condition] } } };
  }
}

function addBlock(scope: Construct, id: string, block: Block): TerraformElement {
  if (block.mode === 'check') return new Check(scope, id, block.assert);
  // Not CDKTF's DataResource for terraform_data: its validation fails unless a program named terraform is on PATH.
  const Generic = block.mode === 'data' ? TerraformDataSource : TerraformResource;
  const element =
    block.type === 'null_resource'
      ? new NullResource(scope, id, block.attributes)
      : new Generic(scope, id, { terraformResourceType: block.type });
  if (!(element instanceof NullResource)) {
    for (const [name, value] of Object.entries(block.attributes)) element.addOverride(name, value);
  }
  element.dependsOn = block.dependsOn;
  if (block.mode === 'resource') {
    (element as TerraformResource).provisioners = [{ type: 'local-exec', ...block.provisioner }];
  } else if (block.postcondition) {
    element.addOverride('lifecycle.postcondition', [block.postcondition]);
  }
  return element;
}

/** Adds the blocks of blocks.ts, and returns the commit among them. */
export function addCommit(scope: Construct, { stack, prefix, payload, gate }: CommitProps): NullResource {
  // With a fixed hash, a newer program leaves the path, and so the plan, as it was.
  const asset = new TerraformAsset(scope, 'program', {
    path: createRequire(import.meta.url).resolve('#tofu-program'),
    assetHash: 'v1',
  });
  new TerraformLocal(scope, 'payload', payload).overrideLogicalId(`${prefix}payload`);
  const inputs = { prefix, stack, programPath: asset.path, gate: gate && jsonTemplate(gate) };
  for (const block of commitBlocks({ target: 'constructs', ...inputs })) {
    addBlock(scope, block.name.slice(prefix.length), block).overrideLogicalId(block.name);
  }
  return scope.node.findChild('commit') as NullResource;
}
