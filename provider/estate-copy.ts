import { decodeGroup, decodeNode, decodeRole } from '../core/codec/records.ts';
import { Problems } from '../core/errors/problem.ts';
import { Groups } from '../core/match/groups.ts';
import { asciiLowerCase } from '../core/match/subject.ts';
import { toGroup } from '../core/model/declarations.ts';
import { byName, DEFINITION_KINDS, type DefinitionKind } from '../core/model/records.ts';
import { newAmbiguities } from '../core/plan/ambiguities.ts';
import { effectOf } from '../core/plan/effect.ts';
import { showing, showsValueAmong } from '../core/plan/host-lines.ts';
import { mereValuesAmong } from '../core/plan/outline.ts';
import { type StoredRecords, toDefinition } from '../core/plan/reconcile.ts';
import { recordSteps } from '../core/plan/record-steps.ts';
import { isWithin, soleStack } from '../core/plan/stack-scope.ts';
import { transitionOf } from '../core/plan/transition.ts';
import type { Estate, ResourceChange, ResourcePlan, StoredResource } from '../core/schemas/resources.ts';
import type { DesiredNode } from '../core/schemas/stacks.ts';
import { checkDeclaredSet } from '../core/validate/declared-set.ts';
import { stackProblem } from '../core/validate/names.ts';
import { nearNamesOf } from '../core/validate/near-names.ts';
import { isJsonObject } from '../core/values/json.ts';
import type { Params } from '../core/values/value.ts';

// tofu waits for ten resources at most, so a request for each few would take longer than all else in a large state. This
// answers what a copy of the server's records settles. Whatever is not plain goes to the server, and so does every write.

function hasPlainShape({ environment, params = {}, classes = {}, send_class_params = true }: Params): boolean {
  const areClassesPlain =
    isJsonObject(classes) && Object.values(classes).every((its) => its === null || isJsonObject(its));
  return (
    typeof environment === 'string' && isJsonObject(params) && areClassesPlain && typeof send_class_params === 'boolean'
  );
}

export class EstateCopy {
  private readonly nodes: Map<string, StoredResource>;
  private readonly foldedNames: Set<string>;
  private readonly stored: StoredRecords;
  private readonly groups: Groups;
  private readonly areMereValues: (fields: string[]) => boolean;
  private readonly showsValue: ReturnType<typeof showsValueAmong>;
  /** The roles and environments that are known to be no slips. */
  private readonly sound = new Set<string>();

  constructor(private readonly estate: Estate) {
    const { nodes, roles = [], groups = [], environments = [], applied = [] } = estate;
    this.nodes = new Map(nodes?.map((resource) => [resource.set.nodes[0]?.certname ?? '', resource]));
    this.foldedNames = new Set(Array.from(this.nodes.keys(), asciiLowerCase));
    this.stored = {
      environment: byName(environments.map((name) => ({ name, description: '', stack: null }))),
      role: byName(roles.map((role) => toDefinition('role', decodeRole(role), role.stack))),
      group: byName(groups.map((group) => toGroup(decodeGroup(group), group.stack))),
      node: new Map(),
    };
    this.groups = new Groups(this.stored.group.values());
    this.areMereValues = mereValuesAmong(this.groups.all);
    this.showsValue = showsValueAmong(applied, this.stored);
  }

  node(certname: string): StoredResource | undefined {
    return this.nodes.get(certname);
  }

  /** The plan of a new node about which the server would have nothing to say. */
  planOfNewNode(change: ResourceChange, defined: Record<DefinitionKind, string[]>): ResourcePlan | undefined {
    const { token_stack, applied } = this.estate;
    const [given] = change.set?.nodes ?? [];
    const stack = change.stack ?? soleStack(token_stack) ?? null;
    const isStackPlain =
      (token_stack === undefined || isWithin(token_stack, stack)) &&
      (stack === null || (!stackProblem(stack) && !applied?.some((its) => its.stack === stack)));
    const late = change.unknown?.map((path) => path.slice(2).join('.')) ?? [];
    if (!given || change.prior || !isStackPlain || !hasPlainShape(given) || !this.areMereValues(late)) return undefined;

    const problems = new Problems();
    const node = decodeNode(given as DesiredNode, { problems, path: [] });
    const { certname } = node;
    checkDeclaredSet({ nodes: [node] }, problems);
    const isKnownHost = this.foldedNames.has(certname) || this.groups.admitting(certname).length > 0;
    if (problems.errorCount + problems.warnings.length > 0 || isKnownHost) return undefined;
    for (const kind of DEFINITION_KINDS) {
      const key = `${kind} ${node[kind]}`;
      if (
        !this.sound.has(key) &&
        nearNamesOf({ nodes: [node] }, kind, [...this.stored[kind].keys(), ...defined[kind]]).length > 0
      )
        return undefined;
      this.sound.add(key);
    }

    const steps = recordSteps('node', [{ declared: node, stack }], this.stored);
    const transition = transitionOf({ roles: this.stored.role, groups: this.groups }, { ...steps, role: [] }, []);
    if (newAmbiguities(transition, steps).length > 0) return undefined;
    const effect = effectOf(transition);
    return {
      ...showing(effect, this.showsValue)(effect.hosts, true),
      is_certain: true,
      disrupted: [],
      notes: [],
      warnings: [],
    };
  }
}
