/** The environment variables of a process. In this project, an `Environment` is one of Puppet's. */
export type Variables = Record<string, string | undefined>;
