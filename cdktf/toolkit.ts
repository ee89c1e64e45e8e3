// The only file that imports CDKTF. The build makes `encapi/cdktn` by putting the fork in its place.

export {
  App,
  Aspects,
  Fn,
  LocalBackend,
  type LocalExecProvisioner,
  TerraformAsset,
  TerraformBackend,
  TerraformElement,
  TerraformModule,
  TerraformProvider,
  TerraformResource,
  TerraformStack,
  Token,
  Tokenization,
} from 'cdktf';
