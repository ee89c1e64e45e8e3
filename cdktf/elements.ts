import type { Construct } from 'constructs';
import { TerraformElement, TerraformResource } from './toolkit.ts';

// What the constructs need and the toolkit lacks.

/** A `null_resource`. The provider's own bindings pin one exact version of it, and of the toolkit. */
export class NullResource extends TerraformResource {
  private readonly triggers: Record<string, string>;

  constructor(scope: Construct, id: string, triggers: Record<string, string>) {
    super(scope, id, { terraformResourceType: 'null_resource' });
    this.triggers = triggers;
  }

  get id(): string {
    return this.getStringAttribute('id');
  }

  protected override synthesizeAttributes(): Record<string, unknown> {
    return { triggers: this.triggers };
  }
}

/** Blocks in Terraform's JSON syntax, which are asked for at synthesis. */
export class RawBlocks extends TerraformElement {
  private readonly produce: () => object;

  constructor(scope: Construct, id: string, produce: () => object) {
    super(scope, id);
    this.produce = produce;
  }

  override toTerraform(): object {
    return this.produce();
  }
}
