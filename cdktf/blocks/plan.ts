import { SERVED_IN_CLEAR } from '../../core/plan/sensitive.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { type Block, type BlockInputs, DO_NOTHING, external, referencesOf, template } from './block.ts';
import { basisForReads } from './late.ts';

/** The blocks that check and show what a commit would do. */
export function planBlocks(inputs: BlockInputs): Block[] {
  const { prefix, stack, payload, late, recordResources } = inputs;
  const { script, state, resultOf } = referencesOf(inputs);
  const read = (name: string, desired: string, reason: string, shown?: JsonObject): Block =>
    external(inputs, name, reason, {
      program: [...script, name, stack],
      query: { ...shown, state, basis: template(basisForReads(inputs)), payload: template(`sensitive(${desired})`) },
    });
  const outlineReason =
    'Checks an outline of the desired set. If the next data source has to wait for a value, the plan shows\n' +
    'its query, and with it what this one found.';
  const ofOutline = late && {
    known_changes: template(resultOf('outline', 'changes')),
    sensitive_values: template(`${late.holdsSensitive} ? "${SERVED_IN_CLEAR}" : "none"`),
  };
  const changes = resultOf('plan', 'changes');
  const notes = resultOf('plan', 'notes');
  const isShownElsewhere = recordResources.length > 0 ? ` || ${resultOf('plan', 'one_field')} == "true"` : '';
  return [
    ...(late ? [read('outline', late.outline, outlineReason)] : []),
    read(
      'plan',
      payload,
      'Checks the desired set, and gives the mark of the last commit while the server matches.',
      ofOutline,
    ),
    // The query of a data source that waits for the apply is the only place where tofu prints text before the apply, and
    // does not print it again as the old value in the next plan.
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
