import { NO_HOSTS } from '../../core/model/impact.ts';
import { MASS_CHANGE_ADVICE } from '../../core/plan/brake.ts';
import { planTitle, Summary } from '../../core/plan/summary.ts';
import type { TofuBasis, TofuPlan } from '../../core/schemas/tofu.ts';
import { counted, printable } from '../../core/text/display.ts';
import type { Json } from '../../core/values/json.ts';
import type { PlannedDeletion } from '../../provider/state.ts';

// Finds what the server said of each stack in the JSON of a saved plan. The names are those of cdktf/blocks/.

interface Values {
  program?: string[];
  result?: Partial<TofuPlan & TofuBasis>;
  input?: { ENCAPI_STACK?: string };
}

interface StateModule {
  resources?: { address: string; values?: Values }[];
  child_modules?: StateModule[];
}

interface ConfiguredModule {
  resources?: { address: string }[];
  module_calls?: Record<string, { module?: ConfiguredModule }>;
}

export interface ResourceChange {
  address: string;
  mode?: string;
  type?: string;
  change: { actions: string[]; before?: Values | null; after?: Values | null; after_unknown?: Json };
}

/** The parts of the output of `tofu show -json` that are read here. */
export interface PlanJson {
  planned_values: object;
  /** Not from tofu's JSON, but from the plan's own file if that was given. */
  deletions: PlannedDeletion[];
  errored?: boolean;
  prior_state?: { values?: { root_module?: StateModule } };
  resource_changes?: ResourceChange[];
  configuration?: { root_module?: ConfiguredModule };
}

export interface StackPlan {
  text: string;
  markdown: string;
  isRefused?: boolean;
}

/** Where the blocks of one stack are: in which module, and with which start of their names. */
interface Place {
  module: string;
  prefix: string;
}

function resourcesOf({ resources = [], child_modules = [] }: StateModule = {}): [string, Values][] {
  return [
    ...resources.map(({ address, values = {} }): [string, Values] => [address, values]),
    ...child_modules.flatMap(resourcesOf),
  ];
}

/** tofu runs no provisioner for a block that was removed. */
function isConfigured({ configuration }: PlanJson, { module, prefix }: Place): boolean {
  const calls = module.replace(/\[(?:\d+|"(?:[^"\\]|\\.)*")\]/g, '').match(/(?<=module\.)[^.]+/g) ?? [];
  const found = calls.reduce((outer, name) => outer?.module_calls?.[name]?.module, configuration?.root_module);
  return found?.resources?.some(({ address }) => address === `terraform_data.${prefix}lifetime`) === true;
}

function remark(stack: string, text: string): StackPlan {
  return {
    text: `Stack ${printable(stack)}: ${text}`,
    markdown: new Summary().markdown(planTitle(stack), undefined, [text]),
  };
}

function destroyPlan(stack: string, { nodes, certnames, destroy_brake: brake }: Partial<TofuBasis> = {}): StackPlan {
  const text = 'This destroys the stack, and deletes every node of it, if this state holds it.';
  const deleted = Number(nodes ?? 0);
  if (deleted === 0) return remark(stack, text);
  const names = certnames ? certnames.split(' ') : [];
  const summary = new Summary();
  for (const name of names) summary.add({ kind: 'node', name, action: 'delete', impact: 'deleted', fields: [] });
  const lines = [
    ...names.map((name) => `- node ${printable(name)}`),
    deleted > names.length && `... and ${counted(deleted - names.length, 'more node')}`,
    remark(stack, text).text,
    brake && `The brake refuses this: ${brake}. ${MASS_CHANGE_ADVICE}.`,
  ];
  return {
    text: lines.filter(Boolean).join('\n'),
    markdown: summary.markdown(planTitle(stack), { ...NO_HOSTS, deleted }, [text], brake),
    isRefused: Boolean(brake),
  };
}

function stackPlan(plan: PlanJson, prior: Map<string, Values>, place: Place): StackPlan | undefined {
  const { module, prefix } = place;
  const changeOf = (type: string, name: string): { actions: string[]; after?: Values | null } | undefined =>
    plan.resource_changes?.find(({ address }) => address === `${module}${type}.${prefix}${name}`)?.change;
  // The prior state may still have what a data source that now waits for the apply read last time.
  const read = (name: string): Values | undefined =>
    changeOf('data.external', name) ? undefined : prior.get(`${module}data.external.${prefix}${name}`);
  const guard = changeOf('terraform_data', 'guard')?.after ?? prior.get(`${module}terraform_data.${prefix}guard`);
  const stack = read('basis')?.program?.[3] ?? guard?.input?.ENCAPI_STACK;
  // The module's resource of the provider takes over from its earlier blocks.
  if (!stack || changeOf('encapi_stack', 'this')) return undefined;
  if (changeOf('terraform_data', 'lifetime')?.actions.includes('delete')) {
    if (isConfigured(plan, place)) return destroyPlan(stack, read('basis')?.result);
    return remark(
      stack,
      'Its block is removed, so its nodes stay on the server. Delete them with encapi stack delete.',
    );
  }
  if (read('plan') && !read('plan')?.result?.summary)
    throw new Error(`the plan of stack ${printable(stack)} was made against an earlier release of encapi; plan again`);
  const since = Number(read('basis')?.result?.time);
  const replies = ['plan', 'outline']
    .flatMap((each) => read(each)?.result ?? [])
    .filter(({ time }) => Number(time) >= since);
  const reply = replies.find(({ accepted }) => accepted === 'false') ?? replies[0];
  if (!reply?.summary)
    return remark(stack, 'The plan could not ask the server, so its apply deletes and reclassifies no host.');
  const text = [reply.changes || (!reply.refusal && `Stack ${printable(stack)}: no changes.`), reply.refusal];
  return { text: text.filter(Boolean).join('\n'), markdown: reply.summary, isRefused: reply.accepted === 'false' };
}

/** In the order of their addresses. */
export function stackPlans(plan: PlanJson): StackPlan[] {
  const prior = new Map(resourcesOf(plan.prior_state?.values?.root_module));
  const addresses = [...prior.keys(), ...(plan.resource_changes ?? []).map(({ address }) => address)];
  return [...new Set(addresses)].sort().flatMap((address) => {
    const [, module = '', prefix] = address.match(/^(.*)terraform_data\.([\w-]*)lifetime$/) ?? [];
    return prefix === undefined ? [] : (stackPlan(plan, prior, { module, prefix }) ?? []);
  });
}
