import { NOTHING_SHOWN } from '../../core/plan/binding.ts';
import { type Block, type BlockInputs, DO_NOTHING, external, referencesOf, template } from './block.ts';

// A data source that has to wait for a value is read during the apply, so the plan did not show what it found. The commit
// must be bound to the last one that was read before. No expression can ask when that was, so the times are compared:
// whenever any has to wait, the data source `start` notes the server's time before the apply reads it.

export function lateBlocks(inputs: BlockInputs): Block[] {
  if (!inputs.late) return [];
  const { prefix, payload, stack } = inputs;
  const { script, resultOf } = referencesOf(inputs);
  const nonce = resultOf('basis', 'nonce');
  const witness = `terraform_data.${prefix}witness`;
  const isUnknown = `nonsensitive(sensitive(sha1(join("", [${nonce}, ${payload}])))) == ""`;
  return [
    {
      address: ['resource', ...witness.split('.')],
      reason: 'Is replaced whenever the plan cannot show the whole desired set, and then has the nonce of that plan.',
      body: {
        input: template(nonce),
        triggers_replace: template(`${isUnknown} ? "" : "checked by encapi when the plan is made"`),
        lifecycle: { ignore_changes: ['input'] },
      },
    },
    external(inputs, 'start', 'Waits for the apply whenever the witness is new, and then gives the time.', {
      program: template(`${witness}.input == ${nonce} ? local.${prefix}clock : ${DO_NOTHING}`),
    }),
    {
      address: ['locals'],
      reason: 'What is read during the apply comes after `start`, and nothing has to wait for its result.',
      body: {
        [`${prefix}clock`]: [...script, 'basis', stack],
        [`${prefix}basis`]: template(`[${resultOf('basis', 'basis')}, data.external.${prefix}start.result][0]`),
      },
    },
  ];
}

/** An expression for the basis, for the data sources that ask for a plan. */
export function basisForReads(inputs: BlockInputs): string {
  return inputs.late ? `local.${inputs.prefix}basis` : referencesOf(inputs).resultOf('basis', 'basis');
}

/** An expression for the binding of the fullest plan that was made before the apply. */
export function shownEffect(inputs: BlockInputs): string {
  const { prefix } = inputs;
  const { resultOf } = referencesOf(inputs);
  if (!inputs.late) return resultOf('plan', 'effect');
  const reads = ['plan', 'outline'].map((name) => `data.external.${prefix}${name}.result`);
  const start = `lookup(data.external.${prefix}start.result, "time", read.time)`;
  return `concat([for read in [${reads.join(', ')}] : read.effect if tonumber(read.time) <= tonumber(${start})], ["${NOTHING_SHOWN}"])[0]`;
}
