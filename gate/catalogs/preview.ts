import { undefinedIfNotFound } from '../../client/api-error.ts';
import type { EncapiClient } from '../../client/client.ts';
import { classify } from '../../core/classify/classification.ts';
import { readAsPuppet } from '../../core/classify/enc-answer.ts';
import { encDocument } from '../../core/classify/enc-document.ts';
import { failureError } from '../../core/classify/fact-failures.ts';
import { Layering, resolverLayer } from '../../core/classify/layering.ts';
import { decodeNode } from '../../core/codec/records.ts';
import { messageOf } from '../../core/errors/message.ts';
import { compareAnswers } from '../../core/gate/compare.ts';
import { type Difference, WHOLE_HOST } from '../../core/gate/difference.ts';
import { Findings } from '../../core/gate/findings.ts';
import type { PreviewReport } from '../../core/gate/preview.ts';
import { hasReason, unproved } from '../../core/gate/unproved.ts';
import { type DeclaredNode, type DeclaredSet, onlyNamed, toGroup, toNode } from '../../core/model/declarations.ts';
import { byName, type Node } from '../../core/model/records.ts';
import { withValuesHidden } from '../../core/plan/hidden-secrets.ts';
import type { Origin } from '../../core/schemas/history.ts';
import type { Change, Plan } from '../../core/schemas/stacks.ts';
import { counted, printable } from '../../core/text/display.ts';
import type { Params } from '../../core/values/value.ts';
import { forEachHost } from '../../io/for-each-host.ts';
import { storedGroups, storedRoles } from '../declared-hosts.ts';
import { withKnownFacts } from '../known-facts.ts';
import type { CatalogComparer } from './comparer.ts';
import type { EncOutput } from './compilers.ts';

// Compiles each node that a plan changes, under the answer that it has and the one that it would get.

export interface PreviewOptions {
  client: EncapiClient;
  catalogs: CatalogComparer;
  declared: DeclaredSet;
  plan: Plan;
  /** Whether the compilers ask for class parameters. */
  classParams: boolean;
  onProgress: (done: number, total: number) => void;
}

export interface CatalogPreview {
  report: PreviewReport;
  /** The plan without the values that are sensitive, or that no compile has shown to be safe. */
  plan: Plan;
}

function readOutput(document: string): EncOutput {
  return { answer: readAsPuppet(document), document };
}

/** The roles and groups once the plan is applied. */
async function layeringAfter({ client, declared, plan }: PreviewOptions): Promise<Layering> {
  const roles = byName(await storedRoles(client));
  for (const { kind, name, fields } of plan.changes) {
    if (kind === 'role' && fields.some(({ field }) => /^(?:default_params|classes)/.test(field)))
      roles.set(name, declared.roles?.find((role) => role.name === name) ?? onlyNamed(name));
  }
  const ofOthers = (await storedGroups(client)).filter(({ stack }) => stack !== plan.stack);
  const own = (declared.groups ?? []).map((group) => toGroup(group, plan.stack));
  return new Layering(roles, await withKnownFacts(client, byName([...ofOthers, ...own]).values()));
}

/** Returns the distro resolver's parameters, including those that a higher layer hides now. */
function resolverParameters(values: Origin[]): Params {
  const given = values.flatMap((origin) =>
    [origin, ...origin.overrides]
      .filter(({ layer }) => layer === 'resolver')
      .map(({ value }) => [origin.field.replace(/^params\./, ''), value]),
  );
  return Object.fromEntries(given);
}

/** Fetches a node that the plan does not write, in its declared environment. */
async function storedNode(client: EncapiClient, certname: string, isOverridden: boolean): Promise<Node> {
  const view = await client.nodes.get(certname);
  const environment = (isOverridden && view.previous_environment) || view.environment;
  return toNode(decodeNode({ ...view, environment }), view.stack);
}

/** The answer that a node would get. An apply leaves an override in place, and the distro resolver's parameters. */
async function answerAfter(
  { client, classParams, plan }: PreviewOptions,
  layering: Layering,
  { name: certname, action }: Change,
  declared: DeclaredNode | undefined,
): Promise<EncOutput> {
  const values = action !== 'create' ? (await client.explain(certname)).values : [];
  const held = values.find(({ field, layer }) => field === 'environment' && layer === 'override');
  const node = declared ? toNode(declared, plan.stack) : await storedNode(client, certname, held !== undefined);
  if (held) {
    const previous = node.placement.environment;
    node.placement = { kind: 'override', environment: String(held.value), previous, until: null, reason: null };
  }
  const failure = layering.failureOf(certname, node);
  if (failure) throw failureError(failure);
  const classification = classify(node, [resolverLayer(resolverParameters(values)), ...layering.below(node)]);
  return readOutput(encDocument(classification, classParams ? 'finalMap' : 'final'));
}

export async function previewCatalogs(options: PreviewOptions): Promise<CatalogPreview> {
  const { client, catalogs, declared, plan, classParams, onProgress } = options;
  const layering = await layeringAfter(options);
  const declaredNodes = byName(declared.nodes);
  /** A change has no effects if the catalog stays the same, or if a new node compiles. */
  const effectsOf = async (change: Change): Promise<Difference[]> => {
    if (change.action === 'delete')
      return [{ subject: { kind: 'catalog' }, cause: 'it is deleted, and encapi gives it no catalog', detail: '' }];
    if (change.impact === 'failing') return [unproved({ reason: 'unknownFacts', detail: change.through })];
    const lookup = await client.classify(change.name, { classParams }).catch(undefinedIfNotFound);
    const before = lookup && readOutput(lookup.document);
    const after = await answerAfter(options, layering, change, declaredNodes.get(change.name));
    if (before && compareAnswers(before.answer, after.answer, ['', '']).length === 0) return [];
    return (await catalogs.compare(change.name, { old: before, next: after })).effects;
  };
  const failing = new Findings();
  const changes = new Findings();
  const notCompared = new Findings();
  const harmless: string[] = [];
  const compiling: string[] = [];
  const problems: string[] = [];
  const nodes = plan.changes.filter(({ kind }) => kind === 'node');
  const loop = { concurrency: catalogs.concurrency, failures: problems, onProgress };
  const untried = await forEachHost(nodes, loop, async (change) => {
    try {
      const effects = await effectsOf(change);
      if (effects.length === 0) (change.action === 'create' ? compiling : harmless).push(change.name);
      // A host that changes is listed as that, whatever else its catalogs may hide.
      const changing = effects.filter(({ isUnproved }) => !isUnproved);
      for (const effect of changing.length > 0 ? changing : effects) {
        if (effect.subject === WHOLE_HOST || hasReason(effect, 'failsHere'))
          failing.add(change.name, [{ ...effect, isUnproved: false }]);
        else (effect.isUnproved ? notCompared : changes).add(change.name, [effect]);
      }
    } catch (error) {
      problems.push(printable(`cannot check ${change.name}: ${messageOf(error)}`));
    }
  });
  problems.push(...untried.map(({ name }) => `cannot check ${name}: too many checks have failed`));
  if (plan.unlisted > 0) problems.push(`${counted(plan.unlisted, 'more host')} not checked`);
  const setting = `class parameters were compiled with ENCAPI_CLASS_PARAMS=${classParams}, as this shell has it`;
  const exports = Array.from(catalogs.changingExporters.keys(), (type) =>
    printable(`the hosts that collect exported ${type} resources will change too`),
  );
  const changesClasses = nodes.some(({ fields }) => fields.some(({ field }) => /^classes\..*\./.test(field)));
  const report = {
    failing: failing.causes('differences'),
    changes: changes.causes('differences'),
    not_compared: notCompared.causes('not_proved'),
    harmless: harmless.sort(),
    compiling: compiling.sort(),
    problems,
    notes: [...exports.sort(), ...(changesClasses ? [setting] : [])],
  };
  const isSecret = (_value: unknown, name: string): boolean =>
    !catalogs.examinedParameters.has(name) || catalogs.sensitiveParameters.has(name);
  return { report, plan: { ...plan, changes: plan.changes.map((change) => withValuesHidden(change, isSecret)) } };
}
