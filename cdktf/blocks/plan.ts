import { SERVED_IN_CLEAR } from '../../core/plan/sensitive.ts';
import { type Block, type BlockInputs, DO_NOTHING, external, referencesOf, template } from './block.ts';
import { basisForReads } from './late.ts';

/** The blocks that check and show what a commit would do. */
export function planBlocks(inputs: BlockInputs): Block[] {
  const { prefix, stack, payload, outlines, holdsSensitive, recordResources } = inputs;
  const { script, state, resultOf } = referencesOf(inputs);
  const reads = [...Object.entries(outlines), ['plan', payload]];
  const read = ([name = '', desired]: string[], index: number): Block => {
    const earlier = reads[index - 1]?.[0];
    const reason =
      name === 'plan'
        ? 'Checks the desired set, and gives the mark of the last commit while the server matches.'
        : 'Checks an outline of the desired set. If the next data source has to wait for a value, the plan shows\n' +
          'its query, and with it what this one found.';
    return external(inputs, name, reason, {
      program: [...script, name === 'plan' ? 'plan' : 'outline', stack],
      query: {
        ...(earlier && { known_changes: template(resultOf(earlier, 'changes')) }),
        ...(name === 'plan' &&
          holdsSensitive && { sensitive_values: template(`${holdsSensitive} ? "${SERVED_IN_CLEAR}" : "none"`) }),
        state,
        basis: template(basisForReads(inputs)),
        payload: template(`sensitive(${desired})`),
      },
    });
  };
  const changes = resultOf('plan', 'changes');
  const notes = resultOf('plan', 'notes');
  const isShownElsewhere =
    recordResources.length > 0 || inputs.target === 'module' ? ` || ${resultOf('plan', 'one_field')} == "true"` : '';
  return [
    ...reads.map(read),
    external(
      inputs,
      'changes',
      'Does nothing. While there are changes, timestamp() makes it wait for the apply, so the plan shows its query.',
      {
        program: template(
          `${changes} == ""${isShownElsewhere} ? ${DO_NOTHING} : timestamp() == "" ? null : ${DO_NOTHING}`,
        ),
        query: { changes: template(changes) },
      },
    ),
    {
      address: ['check', `${prefix}notes`],
      reason: 'Shows the notes of the plan. A check warns and never fails.',
      body: {
        assert: [
          { condition: template(`${resultOf('plan', 'has_notes')} == "false"`), error_message: template(notes) },
        ],
      },
    },
  ];
}
