import type { Construct } from 'constructs';
import { EncapiEstate } from './estate.ts';
import type { EncapiEstateProps } from './props.ts';
import { LocalBackend, TerraformBackend, TerraformStack } from './toolkit.ts';

export type EncapiStackProps = EncapiEstateProps;

/** A Terraform stack with one estate. Give it as the scope of nodes, roles and environments. */
export class EncapiStack extends TerraformStack {
  readonly estate: EncapiEstate;

  constructor(scope: Construct, id: string, props: EncapiStackProps = {}) {
    super(scope, id);
    // The id `Default` leaves resource names without a prefix.
    this.estate = new EncapiEstate(this, 'Default', props);
  }

  /** CDKTF's default backend holds an absolute path of the machine that synthesized. */
  override ensureBackendExists(): TerraformBackend {
    return (
      this.node.findAll().find(TerraformBackend.isBackend) ?? new LocalBackend(this, { path: 'terraform.tfstate' })
    );
  }
}
