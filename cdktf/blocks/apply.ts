import { markOf } from '../../core/plan/marks.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { SLICE_LENGTH, SLICES } from '../payload.ts';
import type { Block, BlockInputs, Provisioner } from './block.ts';
import { external, provisioner, referencesOf, template } from './block.ts';
import { shownEffect } from './late.ts';

/** The guard does not wait for more record resources than this, because that slows every plan. They do nothing. */
const GUARDED_RECORDS = 2000;

/** Raises the refusal of a data source, if it has one. */
function precondition(inputs: BlockInputs, name: string): JsonObject[] {
  const { resultOf } = referencesOf(inputs);
  return [
    {
      condition: template(`${resultOf(name, 'accepted')} == "true"`),
      error_message: template(resultOf(name, 'refusal')),
    },
  ];
}

/** An expression for a mark, or for `otherwise` if it is one of an earlier release, which names no stack. */
function markOr(mark: string, otherwise: string): string {
  return `try(regex("^[0-9]+[.][A-Za-z0-9._-]+$", ${mark}), "${otherwise}")`;
}

/** Tells the server whether this state has fallen behind a copy of it; see core/plan/marks.ts. */
function report(inputs: BlockInputs, mark: string): Provisioner[] {
  return provisioner(inputs, 'report', { ENCAPI_MARK: template(mark) });
}

/** The commit without its triggers. */
export function commitArguments(inputs: BlockInputs): {
  depends_on: string[];
  lifecycle: JsonObject;
  provisioner: Provisioner[];
} {
  const { prefix } = inputs;
  return {
    depends_on: [referencesOf(inputs).lifetime, `data.external.${prefix}changes`],
    lifecycle: { precondition: precondition(inputs, 'plan') },
    provisioner: [
      ...provisioner(inputs, 'commit', template(`merge(local.${prefix}variables, local.${prefix}slices)`)),
      ...report(inputs, markOr('self.triggers.mark', markOf('0', inputs.stack))),
    ],
  };
}

/**
 * One resource writes the whole stack. With one for each node, a changed trigger would delete the node and then create it,
 * with a 404 in between. tofu also runs no provisioner for a block that was removed, and nothing would detect drift.
 */
export function commitBlock(inputs: BlockInputs): Block {
  const { commit, mark } = referencesOf(inputs);
  return {
    address: ['resource', ...commit.split('.')],
    reason: 'Sends the whole desired set whenever the mark changes.',
    body: { triggers: { mark: template(mark) }, ...commitArguments(inputs) },
  };
}

function receiptBlock(inputs: BlockInputs): Block {
  const { commit, mark } = referencesOf(inputs);
  return {
    address: ['resource', 'terraform_data', `${inputs.prefix}receipt`],
    reason: 'Reports the last mark in time, where the commit cannot because it inherits create_before_destroy.',
    body: {
      depends_on: [commit],
      triggers_replace: template(markOr(mark, markOf('0', inputs.stack))),
      provisioner: report(inputs, 'self.triggers_replace'),
    },
  };
}

function gateBlocks(inputs: BlockInputs): Block[] {
  const { gate } = inputs;
  if (!gate) return [];
  const { script, commit } = referencesOf(inputs);
  const isOpen = { condition: template('self.result.open == "true"'), error_message: template('self.result.report') };
  return [
    external(inputs, 'gate', 'Runs the gate after the commit, and fails while it is closed.', {
      program: [...script, 'gate', `${template('path.module')}/${gate.programPath}`],
      depends_on: [commit],
      query: { options: gate.options },
      lifecycle: { postcondition: [isOpen] },
    }),
  ];
}

/** The blocks around the commit. */
export function applyBlocks(inputs: BlockInputs): Block[] {
  const { prefix, stack, payload, recordResources } = inputs;
  const { commit, state, mark, resultOf } = referencesOf(inputs);
  const receipts = inputs.hasOtherResources ? [receiptBlock(inputs)] : [];
  const awaited = [commit, ...receipts.map(({ address }) => address.slice(1).join('.'))];
  const slice = `substr(nonsensitive(sensitive(${payload})), index * ${SLICE_LENGTH}, ${SLICE_LENGTH})`;
  return [
    {
      address: ['locals'],
      reason: 'What the commit gets. One variable holds at most 128 KB, and a sensitive one would hide its errors.',
      body: {
        [`${prefix}slices`]: template(
          `{ for index in range(${SLICES}) : format("ENCAPI_PAYLOAD_%d", index) => ${slice} }`,
        ),
        [`${prefix}variables`]: {
          ENCAPI_STACK: stack,
          ENCAPI_STATE: state,
          ENCAPI_BASIS: template(resultOf('basis', 'basis')),
          ENCAPI_MARK: template(mark),
          ENCAPI_EFFECT: template(shownEffect(inputs)),
        },
      },
    },
    ...receipts,
    {
      address: ['resource', 'terraform_data', `${prefix}guard`],
      reason:
        'A destroy starts here, so a refusal by the brake comes before anything that the nodes refer to is destroyed.',
      body: {
        depends_on: [...awaited, ...(recordResources.length <= GUARDED_RECORDS ? recordResources : [])],
        input: { ENCAPI_STACK: stack, ENCAPI_STATE: state },
        ...(inputs.late && { lifecycle: { precondition: precondition(inputs, 'outline') } }),
        provisioner: provisioner(inputs, 'guard', template('self.input')),
      },
    },
    {
      address: ['output', `${prefix}encapi_mark`],
      reason: 'It makes `plan -refresh-only` see drift.',
      body: { description: 'Changes whenever the server differs from the configuration.', value: template(mark) },
    },
    ...gateBlocks(inputs),
  ];
}
