import { Construct, type IConstruct } from 'constructs';
import { checkDesiredSet } from '../core/desired-set.ts';
import { type Fault, formatFault, type Path } from '../core/faults.ts';
import { waiverFaults } from '../core/gate/waivers.ts';
import { DEFAULT_STACK } from '../core/model.ts';
import { stackFault } from '../core/names.ts';
import { type DesiredNode, type DesiredRole, DesiredSet } from '../core/schemas/stacks.ts';
import { shapeFaults } from '../core/shape.ts';
import { withoutCredentials } from '../core/urls.ts';
import { environmentAddress, identifier, nodeAddress, roleAddress } from './addresses.ts';
import { addCommit, type EncapiGateProps } from './commit.ts';
import { jsonTemplate, nonJsonFaults, withStandIns } from './late-values.ts';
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
   * @default "default"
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

type Section = keyof DesiredSet;
type Declaration = DesiredNode | DesiredRole;

/** A registered symbol also finds an estate made by another copy of this package. */
const ESTATE = Symbol.for('encapi.EncapiEstate');
const ADDRESS: Record<Section, (name: string) => string> = {
  nodes: nodeAddress,
  roles: roleAddress,
  environments: environmentAddress,
};
const SECTIONS = Object.keys(ADDRESS) as Section[];
/** The bindings pin one exact version of the null provider, which few mirrors hold. */
const PROVIDERS = { null: '>= 3.2.0, < 4.0.0', external: '>= 2.3.0, < 3.0.0' };

function isEstate(construct: IConstruct): construct is EncapiEstate {
  return ESTATE in construct;
}

function nameOf(declaration: Declaration): string {
  return 'certname' in declaration ? declaration.certname : declaration.name;
}

function append(set: DesiredSet, section: Section, declaration: Declaration): void {
  set[section] ??= [];
  (set[section] as Declaration[]).push(declaration);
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
  private readonly props: EncapiEstateProps;
  private readonly prefix: string;
  private readonly literal: DesiredSet = { nodes: [] };
  private readonly late: DesiredSet = { nodes: [] };
  /** Everything, with a stand-in for each late value, and the places of those. */
  private readonly checkable: DesiredSet = { nodes: [] };
  private readonly latePaths: Path[] = [];
  private readonly nonJson: Fault[] = [];

  constructor(scope: Construct, id: string, props: EncapiEstateProps = {}) {
    super(scope, id);
    Object.defineProperty(this, ESTATE, { value: true });
    const stack = TerraformStack.of(this);
    EncapiEstate.byStack.set(stack, [...(EncapiEstate.byStack.get(stack) ?? []), this]);
    this.props = props;
    const path = this.node.scopes.slice(stack.node.scopes.length).map(({ node }) => identifier(node.id));
    this.prefix = id === 'Default' ? '' : `${path.join('_').replace(/^(?![A-Za-z_])/, '_')}_`;

    // A local has to stand between the template and the function, or CDKTF would quote the JSON.
    const late = new TerraformLocal(this, 'late', Lazy.stringValue({ produce: () => jsonTemplate(this.late) }));
    late.overrideLogicalId(`${this.prefix}late`);
    const payload = `${Lazy.stringValue({ produce: () => encodePart(this.literal) })},${Fn.base64gzip(late.asString)}`;
    this.commit = addCommit(this, {
      stack: props.stack ?? DEFAULT_STACK,
      prefix: this.prefix,
      payload,
      gate: props.gate,
    });
    this.node.addValidation({ validate: () => this.faults().map(formatFault) });
    // At synthesis, so that a provider of the user's own counts wherever it was declared.
    Aspects.of(this).add({ visit: (construct) => construct === this && this.requireProviders(stack) });
  }

  /** Adds a whole set as plain data. Nothing in it is taken for a token. */
  addAll(desired: DesiredSet): void {
    for (const section of SECTIONS) {
      if (desired[section]) this.literal[section] ??= [];
      for (const declaration of desired[section] ?? []) {
        append(this.literal, section, declaration);
        append(this.checkable, section, declaration);
        this.addResource(ADDRESS[section](nameOf(declaration)), declaration, false);
      }
    }
  }

  /** For `EncapiNode`, `EncapiRole` and `EncapiEnvironment`. @internal */
  add(owner: Construct, section: Section, declaration: Declaration): void {
    const paths: Path[] = [];
    const unnamed = `late-${this.latePaths.length}`;
    const checkable = withStandIns(declaration, (path) => {
      paths.push(path);
      if (path[0] === 'certname' || path[0] === 'name') return unnamed;
      return ['params', 'default_params', 'classes'].includes(String(path[0])) ? {} : 'late';
    }) as Declaration;
    const name = nameOf(checkable);
    this.latePaths.push(...paths.map((path) => [section, name, ...path]));
    const nonJson = nonJsonFaults(declaration, [section, name]);
    this.nonJson.push(...nonJson);
    if (nonJson.length > 0) return;
    append(paths.length > 0 ? this.late : this.literal, section, declaration);
    append(this.checkable, section, checkable);
    const ownPath = owner.node.path.slice(TerraformStack.of(this).node.path.length + 1);
    const address =
      name === nameOf(declaration) ? ADDRESS[section](name) : `late_${identifier(ownPath.replaceAll('/', '-'))}`;
    this.addResource(address, declaration, paths.length > 0);
  }

  private addResource(address: string, declaration: Declaration, late: boolean): void {
    // A repeated or invalid name is reported at synthesis, with everything else.
    if (this.props.nodeResources === false || !/^[\w-]+$/.test(address) || this.node.tryFindChild(address)) return;
    const resource = new NullResource(this, address, {
      triggers: triggersOf(declaration, late),
      dependsOn: [this.commit],
    });
    resource.overrideLogicalId(this.prefix + address);
  }

  private faults(): Fault[] {
    const { stack = DEFAULT_STACK, gate = {} } = this.props;
    const misshapen = shapeFaults(DesiredSet, this.checkable);
    const isLate = (path: Path): boolean =>
      this.latePaths.some((late) => late.every((step, index) => step === path[index]));
    const urls = [gate.cobblerUrl, gate.puppetdbUrl].filter((url) => url && url !== withoutCredentials(url));
    return [
      ...(misshapen.length > 0
        ? misshapen
        : checkDesiredSet(this.checkable).errors.filter(({ path }) => !isLate(path))),
      ...this.nonJson,
      ...[stackFault(stack) ?? []].flat().map((message) => ({ path: ['stack'], message })),
      ...waiverFaults(gate.waivers ?? []).map(({ path, message }) => ({ path: ['gate', 'waivers', ...path], message })),
      ...urls.map(() => ({ path: ['gate'], message: 'a URL holds credentials, which would end up in the state' })),
    ];
  }

  private requireProviders(stack: TerraformStack): void {
    const declared = stack.node
      .findAll()
      .filter(TerraformProvider.isTerraformProvider)
      .map((provider) => provider.terraformResourceType);
    if (!declared.includes('null')) new NullProvider(stack, 'encapi-null-provider');
    for (const [name, version] of Object.entries(PROVIDERS)) {
      if (!declared.includes(name))
        stack.addOverride(`terraform.required_providers.${name}`, { source: `hashicorp/${name}`, version });
    }
  }
}
