import { RELEASED_STATE } from '../../core/plan/holder.ts';
import { type Block, type BlockInputs, external, provisioner, referencesOf, template } from './block.ts';

/** The blocks that give a state its id, and a plan its basis. */
export function stateBlocks(inputs: BlockInputs): Block[] {
  const { prefix, stack } = inputs;
  const { script, lifetime, resultOf } = referencesOf(inputs);
  const idOf = (resource: string): string =>
    template(
      `${resource}.triggers_replace != null ? ${resource}.triggers_replace : format("${RELEASED_STATE}%s", ${resource}.id)`,
    );
  return [
    external(
      inputs,
      'basis',
      'A digest of what the stack owns. It depends on nothing, so it is read when the plan is made even\n' +
        'if some values are not known until the apply. Such an apply is refused once it no longer holds.',
      { program: [...script, 'basis', stack] },
    ),
    {
      address: ['resource', 'terraform_data', `${prefix}lifetime`],
      reason: 'Keeps the id of this state. It is never replaced, so only a destroy removes the nodes.',
      body: {
        input: { warning: '`tofu destroy` of this resource deletes every node of the stack' },
        triggers_replace: template(resultOf('basis', 'nonce')),
        lifecycle: { ignore_changes: ['triggers_replace'] },
        provisioner: provisioner(inputs, 'destroy', {
          ENCAPI_STACK: stack,
          ENCAPI_STATE: idOf('self'),
        }),
      },
    },
    {
      address: ['locals'],
      reason: 'A data source that named the resource itself would wait for the apply whenever the resource changes.',
      body: { [`${prefix}state`]: idOf(lifetime) },
    },
  ];
}
