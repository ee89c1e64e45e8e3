import { SLICE_LENGTH, SLICES, sliceVariable } from './payload.ts';

// The Terraform blocks that talk to the server, as data. commit.ts makes constructs of them, and hcl/module.ts HCL.
// Every string is a Terraform template. Types and names are part of users' state, so they never change.

export type BlockValue = string | string[] | Record<string, string>;

export interface Provisioner {
  when?: 'destroy';
  interpreter: string[];
  command: string;
  environment: Record<string, string>;
}

export interface Condition {
  condition: string;
  error_message: string;
}

export type Block = { name: string; reason: string } & (
  | { mode: 'check'; assert: Condition }
  | {
      mode: 'data';
      type: string;
      attributes: Record<string, BlockValue>;
      dependsOn?: string[];
      postcondition?: Condition;
    }
  | {
      mode: 'resource';
      type: string;
      attributes: Record<string, BlockValue>;
      dependsOn?: string[];
      provisioner: Provisioner;
    }
);

export interface BlockInputs {
  /** In the module, the stack and the gate are variables, and the null provider is not needed. */
  target: 'constructs' | 'module';
  /** Starts the name of every block, and that of the local `payload`, which the caller defines. */
  prefix: string;
  stack: string;
  /** The path of the bundled program within the module. */
  programPath: string;
  /** The gate's props as JSON, if there is a gate. */
  gate?: string;
}

/** The bindings of the null provider pin one exact version, which few mirrors hold. */
export const PROVIDER_VERSIONS = { null: '>= 3.2.0, < 4.0.0', external: '>= 2.3.0, < 3.0.0' };

/** The template that yields an expression. */
export function template(expression: string): string {
  return `\${${expression}}`;
}

export function commitBlocks({ target, prefix, stack, programPath, gate }: BlockInputs): Block[] {
  const inModule = target === 'module';
  const commitType = inModule ? 'terraform_data' : 'null_resource';
  const interpreter = ['node', `${template('path.module')}/${programPath}`];
  const payload = `local.${prefix}payload`;
  const basis = template(`data.external.${prefix}basis.result.basis`);
  const mark = template(`data.external.${prefix}plan.result.mark`);
  const notes = `data.external.${prefix}plan.result.notes`;
  const slices = Array.from({ length: SLICES }, (_, index) => [
    sliceVariable(index),
    template(`substr(${payload}, ${index * SLICE_LENGTH}, ${SLICE_LENGTH})`),
  ]);
  const external = (action: string, reason: string, query: Record<string, string>): Block & { mode: 'data' } => ({
    mode: 'data',
    type: 'external',
    name: prefix + action,
    reason,
    attributes: { program: [...interpreter, action], query },
  });
  const gateBlock = (options: string): Block => {
    const block = external('gate', 'Runs the gate after the commit, and fails while it is closed.', { options });
    return {
      ...block,
      attributes: { ...(inModule && { count: template('var.gate == null ? 0 : 1') }), ...block.attributes },
      dependsOn: [`${commitType}.${prefix}commit`],
      postcondition: {
        condition: template('self.result.open == "true"'),
        error_message: template('self.result.report'),
      },
    };
  };

  return [
    external(
      'basis',
      'A digest of what the stack owns. It depends on nothing, so it is read when the plan is made even\n' +
        'if some values are not known until the apply. The commit is refused once it no longer holds.',
      { stack },
    ),
    external(
      'plan',
      'The mark of the last commit while the server matches, otherwise a fresh one that names what differs.',
      {
        stack,
        payload: template(payload),
        basis,
      },
    ),
    {
      mode: 'check',
      name: `${prefix}notes`,
      reason: 'Shows the notes of the plan. A check warns and never fails.',
      assert: { condition: template(`${notes} == ""`), error_message: template(notes) },
    },
    {
      mode: 'resource',
      type: 'terraform_data',
      name: `${prefix}lifetime`,
      reason: 'Never replaced, so only a destroy removes the nodes.',
      // A provisioner that runs on destroy cannot read a variable, so the module keeps the stack in the resource.
      attributes: inModule ? { input: stack } : {},
      provisioner: {
        when: 'destroy',
        interpreter,
        command: 'destroy',
        environment: { ENCAPI_STACK: inModule ? template('self.input') : stack },
      },
    },
    {
      mode: 'resource',
      type: commitType,
      name: `${prefix}commit`,
      reason: 'Sends the whole desired set whenever the mark changes. One variable holds at most 128 KB of it.',
      attributes: { [inModule ? 'triggers_replace' : 'triggers']: { mark } },
      dependsOn: [`terraform_data.${prefix}lifetime`],
      provisioner: {
        interpreter,
        command: 'commit',
        environment: { ENCAPI_STACK: stack, ENCAPI_MARK: mark, ENCAPI_BASIS: basis, ...Object.fromEntries(slices) },
      },
    },
    ...(gate === undefined ? [] : [gateBlock(gate)]),
  ];
}
