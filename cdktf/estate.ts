import { Construct, type IConstruct } from 'constructs';
import { decodeFields } from '../core/codec/records.ts';
import { formatProblem, type Problem } from '../core/errors/problem.ts';
import { nameOf, SECTIONS, type Section } from '../core/model/records.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { hasResources, identifier, recordAddress } from './addresses.ts';
import { commitArguments } from './blocks/apply.ts';
import { asConfiguration, type BlockInputs, PROVIDERS, referencesOf, template } from './blocks/block.ts';
import { estateBlocks } from './blocks/index.ts';
import { type Declaration, EstateContents } from './contents.ts';
import { NullResource, RawBlocks } from './elements.ts';
import { gateProgram, SCRIPT } from './files.ts';
import { payloadLocals } from './late-payload.ts';
import * as lateValues from './late-values.ts';
import { type EncapiEstateProps, propProblems } from './props.ts';
import {
  Aspects,
  type LocalExecProvisioner,
  TerraformAsset,
  TerraformModule,
  TerraformProvider,
  TerraformResource,
  TerraformStack,
} from './toolkit.ts';
import { triggersOf } from './triggers.ts';

// Registered symbols also find what another copy of this package has made.
const ESTATE = Symbol.for('encapi.EncapiEstate');
const ESTATES = Symbol.for('encapi.estates');

function isEstate(construct: IConstruct): construct is EncapiEstate {
  return ESTATE in construct;
}

function isOtherResource(construct: IConstruct): boolean {
  if (construct instanceof TerraformModule) return true;
  return TerraformResource.isTerraformResource(construct) && !(construct instanceof NullResource);
}

function estatesOf(stack: TerraformStack & { [ESTATES]?: EncapiEstate[] }): EncapiEstate[] {
  stack[ESTATES] ??= [];
  return stack[ESTATES];
}

/** Nodes, groups, roles and environments that reach encapi in one transaction. It fits into any Terraform stack. */
export class EncapiEstate extends Construct {
  /** The estate around `construct`, or else the only one in its Terraform stack. */
  static of(construct: IConstruct): EncapiEstate {
    const around = construct.node.scopes.findLast(isEstate);
    const [only, second] = around ? [around] : estatesOf(TerraformStack.of(construct));
    if (only && !second) return only;
    const advice = only ? 'the stack has several, so give one as the scope' : 'create one first, or use an EncapiStack';
    throw new Error(`${construct.node.path} needs an EncapiEstate: ${advice}`);
  }

  /** What depends on this is created once every node is being served. */
  readonly commit: NullResource;
  /** The stack on the server. */
  readonly stackName: string;
  private readonly props: EncapiEstateProps;
  private readonly prefix: string;
  private readonly contents: EstateContents;
  private readonly recordResources: string[] = [];

  constructor(scope: Construct, id: string, props: EncapiEstateProps = {}) {
    super(scope, id);
    Object.defineProperty(this, ESTATE, { value: true });
    const stack = TerraformStack.of(this);
    this.props = props;
    this.contents = new EstateContents(props.notSecret);
    this.stackName = props.stack ?? stack.node.id;
    const path = this.node.scopes.slice(stack.node.scopes.length).map(({ node }) => identifier(node.id));
    // Only the first `Default` of a stack can do without a prefix.
    const isBare = id === 'Default' && estatesOf(stack).every(({ prefix }) => prefix !== '');
    this.prefix = isBare ? '' : `${path.join('_').replace(/^(?![A-Za-z_])/, '_')}_`;
    estatesOf(stack).push(this);

    this.commit = this.addBlocks();
    this.node.addValidation({ validate: () => this.problems().map(formatProblem) });
    // At synthesis, so that a provider of the user's own counts wherever it was declared.
    Aspects.of(this).add({ visit: (construct) => construct === this && this.requireProviders(stack) });
  }

  /** Adds a whole set as plain data. Nothing in it is taken for a token. */
  addAll(desired: DesiredSet): void {
    for (const section of SECTIONS) {
      const declarations = desired[section];
      if (declarations) this.contents.addLiterals(section, declarations);
      if (!declarations || !hasResources(section)) continue;
      for (const declaration of declarations) {
        this.addResource(recordAddress(section, nameOf(declaration)), decodeFields(declaration));
      }
    }
  }

  /** For `EncapiNode`, `EncapiGroup`, `EncapiRole` and `EncapiEnvironment`. @internal */
  add(owner: Construct, section: Section, given: object): void {
    const declaration = this.contents.add(section, given);
    if (!declaration || !hasResources(section)) return;
    const name = nameOf(declaration as Declaration);
    const ownPath = owner.node.path.slice(TerraformStack.of(this).node.path.length + 1);
    const address = lateValues.isLate(name)
      ? `late_${identifier(ownPath.replaceAll('/', '-'))}`
      : recordAddress(section, name);
    this.addResource(address, declaration, lateValues);
  }

  /** Adds the blocks of blocks/, and returns the commit among them. The others depend on what is declared later. */
  private addBlocks(): NullResource {
    const { prefix, props, recordResources } = this;
    // With a fixed hash, a newer file leaves the path, and so the plan, as it was.
    const asset = (id: string, path: string): string => new TerraformAsset(this, id, { path, assetHash: 'v1' }).path;
    const inputs: BlockInputs = {
      prefix,
      stack: this.stackName,
      scriptPath: asset('script', SCRIPT),
      payload: `local.${prefix}payload`,
      recordResources,
      gate: props.gate && {
        options: lateValues.jsonTemplate(props.gate),
        programPath: asset('program', gateProgram()),
      },
    };
    new RawBlocks(this, 'blocks', () => {
      const { locals, ...late } = payloadLocals(prefix, this.contents);
      const hasOtherResources = TerraformStack.of(this).node.findAll().some(isOtherResource);
      const blocks = estateBlocks({ ...inputs, ...late, hasOtherResources }, { withCommit: false });
      return asConfiguration([...blocks, { address: ['locals'], body: locals }]);
    });
    const { depends_on, provisioner, lifecycle } = commitArguments(inputs);
    const commit = new NullResource(this, 'commit', { mark: template(referencesOf(inputs).mark) });
    commit.overrideLogicalId(`${prefix}commit`);
    commit.dependsOn = depends_on;
    commit.provisioners = provisioner.map(
      (item) => ({ type: 'local-exec', ...item['local-exec'] }) as LocalExecProvisioner,
    );
    commit.addOverride('lifecycle', lifecycle);
    return commit;
  }

  private addResource(address: string, declaration: object, late?: typeof lateValues): void {
    // A repeated or invalid name is reported at synthesis, with everything else.
    if (this.props.nodeResources === false || !/^[\w-]+$/.test(address) || this.node.tryFindChild(address)) return;
    const resource = new NullResource(this, address, triggersOf(declaration, late));
    resource.overrideLogicalId(this.prefix + address);
    resource.dependsOn = [`null_resource.${this.prefix}commit`];
    this.recordResources.push(`null_resource.${this.prefix}${address}`);
  }

  private problems(): Problem[] {
    const twin = this.node.root.node
      .findAll()
      .find((other) => other !== this && isEstate(other) && other.stackName === this.stackName);
    const message = `${twin?.node.path} has the same stack name; give each a \`stack\` of its own`;
    return [
      ...this.contents.problems(this.stackName),
      ...(twin ? [{ path: ['stack'], message }] : []),
      ...propProblems({ ...this.props, stack: this.stackName }),
    ];
  }

  private requireProviders(stack: TerraformStack): void {
    const declared = stack.node
      .findAll()
      .filter(TerraformProvider.isTerraformProvider)
      .map((provider) => provider.terraformResourceType);
    for (const [name, requirement] of Object.entries(PROVIDERS)) {
      if (!declared.includes(name)) stack.addOverride(`terraform.required_providers.${name}`, requirement);
    }
  }
}
