import { createRequire } from 'node:module';
import type { Construct } from 'constructs';
import type { Waiver } from '../core/schemas/gate.ts';
import type { ServerUrls } from '../sources/open.ts';
import { jsonTemplate } from './late-values.ts';
import { SLICE_LENGTH, SLICES, sliceVariable } from './payload.ts';
import {
  Fn,
  type LocalExecProvisioner,
  NullResource,
  TerraformAsset,
  TerraformDataSource,
  TerraformElement,
  TerraformLocal,
  TerraformResource,
} from './toolkit.ts';

/** The sources to check against, such as `cobblerUrl` and `puppetdbUrl`, and the accepted differences. */
export interface EncapiGateProps extends ServerUrls {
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

/** A `check` block, which CDKTF has no class for. It warns and never fails. */
class Warning extends TerraformElement {
  private readonly text: TerraformDataSource;

  constructor(scope: Construct, id: string, text: TerraformDataSource) {
    super(scope, id);
    this.text = text;
  }

  override toTerraform(): object {
    const notes = `data.external.${this.text.friendlyUniqueId}.result.notes`;
    return {
      check: {
        [this.friendlyUniqueId]: { assert: [{ condition: `\${${notes} == ""}`, error_message: `\${${notes}}` }] },
      },
    };
  }
}

/** The blocks that talk to the server. cdktf/hcl/main.tf has the same ones, with the reason for each. */
export function addCommit(scope: Construct, { stack, prefix, payload: expression, gate }: CommitProps): NullResource {
  const named = <Element extends TerraformElement>(element: Element): Element => {
    element.overrideLogicalId(prefix + element.node.id);
    return element;
  };
  // With a fixed hash, a newer program leaves the path, and so the plan, as it was.
  const asset = new TerraformAsset(scope, 'program', {
    path: createRequire(import.meta.url).resolve('#tofu-program'),
    assetHash: 'v1',
  });
  const program = ['node', `\${path.module}/${asset.path}`];
  const ask = (action: string, query: Record<string, string>): TerraformDataSource => {
    const source = named(new TerraformDataSource(scope, action, { terraformResourceType: 'external' }));
    source.addOverride('program', [...program, action]);
    source.addOverride('query', query);
    return source;
  };
  const run = (command: string, environment: Record<string, string>): LocalExecProvisioner => ({
    type: 'local-exec',
    interpreter: program,
    command,
    environment: { ENCAPI_STACK: stack, ...environment },
  });

  const payload = named(new TerraformLocal(scope, 'payload', expression)).asString;
  const basis = ask('basis', { stack }).getStringAttribute('result.basis');
  const plan = ask('plan', { stack, payload, basis });
  const mark = plan.getStringAttribute('result.mark');
  named(new Warning(scope, 'notes', plan));

  // Not CDKTF's DataResource, whose validation fails unless a program named terraform is on PATH.
  const lifetime = named(
    new TerraformResource(scope, 'lifetime', {
      terraformResourceType: 'terraform_data',
      provisioners: [{ ...run('destroy', {}), when: 'destroy' }],
    }),
  );
  const slices = Array.from({ length: SLICES }, (_, index) => [
    sliceVariable(index),
    Fn.substr(payload, index * SLICE_LENGTH, SLICE_LENGTH),
  ]);
  const commit = named(
    new NullResource(scope, 'commit', {
      triggers: { mark },
      dependsOn: [lifetime],
      provisioners: [run('commit', { ENCAPI_MARK: mark, ENCAPI_BASIS: basis, ...Object.fromEntries(slices) })],
    }),
  );

  if (gate) {
    const verdict = ask('gate', { options: jsonTemplate(gate) });
    verdict.addOverride('depends_on', [`null_resource.${commit.friendlyUniqueId}`]);
    verdict.addOverride('lifecycle.postcondition', [
      { condition: '${self.result.open == "true"}', error_message: '${self.result.report}' },
    ]);
  }
  return commit;
}
