import type { Difference } from './difference.ts';

// Every reason for which the gate cannot tell whether a host's run changes. Waivers name these causes, so they are fixed.

const SERVERS = 'let Puppet Servers compile, with --old-server and --new-server';
const LOCALLY = 'compile these hosts here, with --catalogs and --control-repo';
const REVIEW_QUERIES = 'remove the differences of those hosts, or review what its queries read and waive this cause';

interface Reason {
  cause: string;
  /** What would prove it. */
  remedy: string;
}

const REASONS = {
  unchecked: { cause: 'it could not be checked', remedy: 'mend the problem, and run the gate again' },
  changedDuringRun: { cause: 'its answer changed while the gate ran', remedy: 'run the gate again' },
  expired: {
    cause: 'PuppetDB has expired it, and it is not seeded',
    remedy: 'seed it, or give --ca-dir, which shows whether it still has a valid certificate',
  },
  cachedAnswer: {
    cause: 'the old ENC answered from its cache',
    remedy: 'run the gate while the old classifier is up, and knows the host',
  },
  sameClassifier: {
    cause: "today's answer comes from encapi itself",
    remedy: 'name the classifier that Puppet used before, or a Puppet Server that still runs it',
  },
  newServerWithoutEncapi: {
    cause: 'the new server does not run encapi-enc',
    remedy: 'make encapi-enc its external_nodes or encapi its node_terminus, and restart it',
  },
  unusualSpelling: { cause: "today's answer has YAML that another Ruby may read otherwise", remedy: SERVERS },
  cobblerScript: {
    cause: "today's answer depends on the script in front of Cobbler",
    remedy: 'give the script as --old-enc, or say what it does with --cobbler-script',
  },
  shellSettings: {
    cause: "the new ENC works only with this shell's settings",
    remedy: 'give it settings of its own, such as /etc/encapi/enc.conf',
  },
  addedVariables: {
    cause: 'encapi adds `enc_role` and `enc_env`, which a manifest may read',
    remedy: 'give --catalogs, or leave them out with enc_variables: false',
  },
  unknownHost: { cause: 'its two answers cannot be compared', remedy: 'give --old-enc' },
  unknownFacts: {
    cause: 'a rule reads facts of it that encapi does not know',
    remedy: 'fill them with encapi facts import',
  },
  otherFacts: {
    cause: 'its last known facts differ from those that the gate was given',
    remedy: 'bring them up to date with encapi facts import, or give the gate newer ones',
  },
  noFacts: { cause: 'it has no facts, so it was not compiled', remedy: 'give them with --puppetdb-url or --facts' },
  unusableFacts: { cause: 'its facts cannot be used, so it was not compiled', remedy: 'replace or remove that file' },
  otherEnvironment: {
    cause: 'the control repo is not of its environment',
    remedy: 'give --control-repo a folder with a checkout for each environment, or name it with --repo-environment',
  },
  failsHere: { cause: 'it compiles here under neither answer', remedy: `mend that error, or ${SERVERS}` },
  failsOnServers: { cause: 'it compiles on neither server', remedy: 'mend that error' },
  agentsChoice: {
    cause: 'its agent chooses the environment, and its choice is not known',
    remedy:
      "give --puppetdb-url; outside production, name the environment in both answers or in the agent's puppet.conf",
  },
  trustedData: {
    cause: 'its compile reads trusted data that the gate does not have',
    remedy: 'give --puppetdb-url, which has the trusted data of each host that has run',
  },
  noTrustedData: {
    cause: 'the servers compiled it without its trusted data',
    remedy: 'give --puppetdb-url, which has the trusted data of each host that has run',
  },
  orderOfFacts: {
    cause: 'its catalog depends on the order of the keys in its facts',
    remedy: `give --facts with Puppet Server's cache, which has the agent's order, and ${LOCALLY}`,
  },
  serverFacts: {
    cause: 'its compile reads server facts that the gate does not have',
    remedy: 'name a Puppet Server with --old-server, from which the gate takes them',
  },
  settings: {
    cause: "its compile reads the compilers' settings",
    remedy: `give their puppet.conf with --puppet-confdir, or ${SERVERS}`,
  },
  collectedDefinition: { cause: 'it collects a defined type, whose body was not compiled', remedy: SERVERS },
  ownExports: { cause: 'the servers do not show which of its own exported resources it collects', remedy: LOCALLY },
  deferredArgument: { cause: 'the servers do not show an argument of a Deferred', remedy: LOCALLY },
  serverNames: {
    cause: 'its catalog has the name or address of the server, which differ',
    remedy: 'use two servers on one host, or waive this cause',
  },
  collects: {
    cause: 'it collects a type of which other hosts will export other resources',
    remedy: 'remove the difference of the exporters, or review what they export and waive this cause',
  },
  mayCollect: {
    cause: 'it may collect a type of which other hosts will export other resources',
    remedy: 'remove the difference of the exporters, or review what they export and waive this cause',
  },
  queries: { cause: 'it queries PuppetDB, where other hosts will have other catalogs', remedy: REVIEW_QUERIES },
  mayQuery: { cause: 'it may query PuppetDB, where other hosts will have other catalogs', remedy: REVIEW_QUERIES },
} satisfies Record<string, Reason>;

export type UnprovedReason = keyof typeof REASONS;

/** Something that keeps the gate from proving a host. `detail` says how it applies to the host. */
export interface Doubt {
  reason: UnprovedReason;
  detail?: string;
}

export function unproved({ reason, detail = '' }: Doubt): Difference {
  return { subject: { kind: 'unproved' }, ...REASONS[reason], detail, isUnproved: true };
}

export function hasReason({ cause }: Difference, ...reasons: UnprovedReason[]): boolean {
  return reasons.some((reason) => REASONS[reason].cause === cause);
}
