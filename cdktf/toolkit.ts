// The only file that imports CDKTF, which is archived. A move to its fork, cdktn, starts and ends here.

export { NullProvider } from '@cdktf/provider-null/lib/provider/index.js';
export { Resource as NullResource } from '@cdktf/provider-null/lib/resource/index.js';
export {
  App,
  Aspects,
  Fn,
  Lazy,
  LocalBackend,
  type LocalExecProvisioner,
  TerraformAsset,
  TerraformBackend,
  TerraformDataSource,
  TerraformElement,
  TerraformLocal,
  TerraformProvider,
  TerraformResource,
  TerraformStack,
  Token,
  Tokenization,
} from 'cdktf';
