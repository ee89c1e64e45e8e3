export type { DesiredSet } from '../core/schemas/stacks.ts';
export {
  type EncapiCondition,
  EncapiEnvironment,
  type EncapiEnvironmentProps,
  type EncapiFactCondition,
  EncapiGroup,
  type EncapiGroupProps,
  type EncapiMatch,
  EncapiNode,
  type EncapiNodeProps,
  type EncapiParameters,
  EncapiRole,
  type EncapiRoleProps,
} from './declarations.ts';
export { EncapiEstate } from './estate.ts';
export type { EncapiEstateProps, EncapiGateProps } from './props.ts';
export { EncapiStack, type EncapiStackProps } from './stack.ts';
export { type EncapiTypedValue, puppetFloat, rubySymbol } from './values.ts';
