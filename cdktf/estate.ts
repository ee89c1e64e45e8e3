import { Construct, type IConstruct } from 'constructs';
import { formatProblem, type Problem, Problems } from '../core/errors/problem.ts';
import { waiverProblems } from '../core/gate/waivers.ts';
import { nameOf, SECTIONS, type Section } from '../core/model/records.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { hasCredentials } from '../core/text/urls.ts';
import { stackProblem } from '../core/validate/names.ts';
import { SERVER_NAMES } from '../sources/registry.ts';
import { environmentAddress, identifier, nodeAddress, roleAddress } from './addresses.ts';
import { PROVIDER_VERSIONS } from './blocks.ts';
import { addCommit, type EncapiGateProps } from './commit.ts';
import { type Declaration, DeclaredSet } from './declared-set.ts';
import { isLate, jsonTemplate } from './late-values.ts';
import { encodePart } from './payload.ts';
import {
  Aspects,
  Fn,
  Lazy,
  NullProvider,
  NullResource,
  TerraformLocal,
  TerraformProvider,
  TerraformStack,
} from './toolkit.ts';
import { triggersOf } from './triggers.ts';

export interface EncapiEstateProps {
  /**
   * The stack on the server that owns these nodes.
   * @default - the id of the Terraform stack
   */
  readonly stack?: string;
  /**
   * One `null_resource` per node, role and environment, for reviewers of the plan. Turn it off above 10,000 nodes.
   * @default true
   */
  readonly nodeResources?: boolean;
  /**
   * Runs the gate after the commit, and fails while it is closed.
   * @default - no gate
   */
  readonly gate?: EncapiGateProps;
}

/** A registered symbol also finds an estate made by another copy of this package. */
const ESTATE = Symbol.for('encapi.EncapiEstate');
const ADDRESS: Record<Section, (name: string) => string> = {
  nodes: nodeAddress,
  roles: roleAddress,
  environments: environmentAddress,
};

function isEstate(construct: IConstruct): construct is EncapiEstate {
  return ESTATE in construct;
}

/** Nodes, roles and environments that reach encapi in one transaction. It fits into any CDKTF stack. */
export class EncapiEstate extends Construct {
  /** The estate around `construct`, or else the only one in its Terraform stack. */
  static of(construct: IConstruct): EncapiEstate {
    const around = construct.node.scopes.findLast(isEstate);
    const [only, second] = around ? [around] : (EncapiEstate.byStack.get(TerraformStack.of(construct)) ?? []);
    if (only && !second) return only;
    const advice = only ? 'the stack has several, so give one as the scope' : 'create one first, or use an EncapiStack';
    throw new Error(`${construct.node.path} needs an EncapiEstate: ${advice}`);
  }

  private static readonly byStack = new WeakMap<TerraformStack, EncapiEstate[]>();

  /** What depends on this is created once every node is being served. */
  readonly commit: NullResource;
  /** The stack on the server. */
  readonly stackName: string;
  private readonly props: EncapiEstateProps;
  private readonly prefix: string;
  private readonly declared = new DeclaredSet();

  constructor(scope: Construct, id: string, props: EncapiEstateProps = {}) {
    super(scope, id);
    Object.defineProperty(this, ESTATE, { value: true });
    const stack = TerraformStack.of(this);
    EncapiEstate.byStack.set(stack, [...(EncapiEstate.byStack.get(stack) ?? []), this]);
    this.props = props;
    this.stackName = props.stack ?? stack.node.id;
    const path = this.node.scopes.slice(stack.node.scopes.length).map(({ node }) => identifier(node.id));
    this.prefix = id === 'Default' ? '' : `${path.join('_').replace(/^(?![A-Za-z_])/, '_')}_`;

    // A local has to stand between the template and the function, or CDKTF would quote the JSON.
    const late = new TerraformLocal(
      this,
      'late',
      Lazy.stringValue({ produce: () => jsonTemplate(this.declared.late) }),
    );
    late.overrideLogicalId(`${this.prefix}late`);
    const payload = `${Lazy.stringValue({ produce: () => encodePart(this.declared.literal) })},${Fn.base64gzip(late.asString)}`;
    this.commit = addCommit(this, {
      stack: this.stackName,
      prefix: this.prefix,
      payload,
      gate: props.gate,
    });
    this.node.addValidation({ validate: () => this.problems().map(formatProblem) });
    // At synthesis, so that a provider of the user's own counts wherever it was declared.
    Aspects.of(this).add({ visit: (construct) => construct === this && this.requireProviders(stack) });
  }

  /** Adds a whole set as plain data. Nothing in it is taken for a token. */
  addAll(desired: DesiredSet): void {
    for (const section of SECTIONS) {
      if (desired[section]) this.declared.literal[section] ??= [];
      for (const declaration of desired[section] ?? []) {
        this.declared.addLiteral(section, declaration);
        this.addResource(ADDRESS[section](nameOf(declaration)), declaration, false);
      }
    }
  }

  /** For `EncapiNode`, `EncapiRole` and `EncapiEnvironment`. @internal */
  add(owner: Construct, section: Section, given: object): void {
    const declaration = this.declared.add(section, given);
    if (!declaration) return;
    const name = nameOf(declaration);
    const ownPath = owner.node.path.slice(TerraformStack.of(this).node.path.length + 1);
    this.addResource(
      isLate(name) ? `late_${identifier(ownPath.replaceAll('/', '-'))}` : ADDRESS[section](name),
      declaration,
      true,
    );
  }

  private addResource(address: string, declaration: Declaration, mayBeLate: boolean): void {
    // A repeated or invalid name is reported at synthesis, with everything else.
    if (this.props.nodeResources === false || !/^[\w-]+$/.test(address) || this.node.tryFindChild(address)) return;
    const resource = new NullResource(this, address, {
      triggers: triggersOf(declaration, mayBeLate),
      dependsOn: [this.commit],
    });
    resource.overrideLogicalId(this.prefix + address);
  }

  private problems(): Problem[] {
    const { gate = {} } = this.props;
    const problems = new Problems();
    problems.error(['stack'], stackProblem(this.stackName));
    const twin = this.node.root.node
      .findAll()
      .find((other) => other !== this && isEstate(other) && other.stackName === this.stackName);
    problems.error(
      ['stack'],
      twin && `${twin.node.path} has the same stack name, and each would delete the other's nodes`,
    );
    for (const { path, message } of waiverProblems(gate.waivers ?? [], ['gate', 'waivers']))
      problems.error(path, message);
    if (SERVER_NAMES.some((name) => hasCredentials(gate[`${name}Url`] ?? ''))) {
      problems.error(['gate'], 'a URL holds credentials, which would end up in the state');
    }
    return [...this.declared.problems(), ...problems.errors];
  }

  private requireProviders(stack: TerraformStack): void {
    const declared = stack.node
      .findAll()
      .filter(TerraformProvider.isTerraformProvider)
      .map((provider) => provider.terraformResourceType);
    if (!declared.includes('null')) new NullProvider(stack, 'encapi-null-provider');
    for (const [name, version] of Object.entries(PROVIDER_VERSIONS)) {
      if (!declared.includes(name))
        stack.addOverride(`terraform.required_providers.${name}`, { source: `hashicorp/${name}`, version });
    }
  }
}
