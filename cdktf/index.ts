export type { DesiredSet } from '../core/schemas/stacks.ts';
export type { EncapiGateProps } from './commit.ts';
export {
  EncapiEnvironment,
  type EncapiEnvironmentProps,
  EncapiNode,
  type EncapiNodeProps,
  type EncapiParameters,
  EncapiRole,
  type EncapiRoleProps,
} from './declarations.ts';
export { EncapiEstate, type EncapiEstateProps } from './estate.ts';
export { EncapiStack, type EncapiStackProps } from './stack.ts';
export { type EncapiTypedValue, puppetFloat, rubySymbol } from './values.ts';
