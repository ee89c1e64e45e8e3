export { ApiError } from './api-error.ts';
export { EncapiClient, type Lookup } from './client.ts';
export { type ClientOptions, optionsFromEnv } from './transport.ts';
export type * from './types.ts';
