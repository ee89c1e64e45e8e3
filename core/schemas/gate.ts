import { Type } from 'typebox';
import { OneOf, Strict, Text, Timestamp, Unset } from './parts.ts';

const Count = (description: string): Type.TInteger => Type.Integer({ minimum: 0, description });
const Location = Type.Optional(Text('Its URL or path'));

export const Cause = Strict({
  cause: Text('Such as "parameter `tree` is missing"'),
  hosts: Type.Integer({ minimum: 0 }),
  in_catalog: Type.Optional(Type.Boolean({ description: 'It is a difference between the two catalogs' })),
  remedy: Type.Optional(Text('For a cause that is not proved: what would prove it')),
  examples: Type.Array(
    Strict({
      host: Type.String(),
      detail: Type.String(),
      diff: Type.Optional(Type.Array(Text('A line that starts with - or +'))),
    }),
  ),
});
export type Cause = Type.Static<typeof Cause>;

const FailingHost = Strict({
  host: Type.String(),
  result: Type.Optional(OneOf(['different', 'not_proved'] as const)),
  causes: Type.Array(Text('Up to five')),
});
export type FailingHost = Type.Static<typeof FailingHost>;

const OtherCompiler = Strict({
  name: Text('The producer of the catalog, as PuppetDB has it'),
  host: Text('The last host that it compiled for without asking encapi'),
  at: Timestamp,
});
export type OtherCompiler = Type.Static<typeof OtherCompiler>;

/** What the console needs to tell whether the old classifier can be switched off. */
const CutoverEvidence = Strict({
  has_host_list: Type.Boolean({
    description: 'Whether a list besides the classifiers named the hosts that run Puppet',
  }),
  is_against_itself: Type.Boolean({ description: "Whether a host's old answer came from encapi" }),
  gathered_at: Type.Optional(Timestamp),
  waived_names: Type.Array(Text('A pattern of hosts that are waived altogether')),
  passed_over: Count(
    'Names with only a certificate or an expired node, for which the old classifier failed, and no waiver',
  ),
  excluded_hosts: Count('Hosts that --exclude left out'),
  waived_hosts: Count('Hosts with a waived cause'),
  unproved_hosts: Count('Those of them that were not proved, or for which the old classifier failed'),
  other_compilers: Type.Optional(Type.Array(OtherCompiler, { description: 'Left out if PuppetDB was not asked' })),
});
export type CutoverEvidence = Type.Static<typeof CutoverEvidence>;

export const GateReport = Strict({
  open: Type.Boolean(),
  verdict: Type.String(),
  hosts: Count('Expected hosts'),
  failing_hosts: Count('Those that are different, or not proved'),
  not_proved_hosts: Type.Optional(Count('Those that are not proved, and have no difference')),
  sources: Type.Array(Strict({ name: Type.String(), hosts: Type.Integer({ minimum: 0 }), location: Location })),
  problems: Type.Array(Text('What closes the gate whatever the hosts answer')),
  differences: Type.Array(Cause),
  broken_today: Type.Array(Cause),
  not_proved: Type.Optional(Type.Array(Cause, { description: 'Why the gate cannot tell whether a run changes' })),
  waived: Type.Array(Cause),
  notes: Type.Array(Text('Such as an unused waiver')),
  harmless: Type.Optional(Type.Array(Cause, { description: 'Differences that change no catalog' })),
  failing: Type.Optional(Type.Array(FailingHost, { description: 'Every failing host' })),
  old_classifier: Type.Optional(Strict({ name: Type.String(), location: Location })),
  compared_hosts: Type.Optional(Count('Hosts that were compared with the old classifier')),
  compared_nodes: Type.Optional(Count('Those of them that are seeded. None if both answers came from the same place')),
  cutover: Type.Optional(CutoverEvidence),
  new_nodes: Type.Optional(Type.Array(Text('A node that the old classifier does not know'))),
  admitted_hosts: Type.Optional(Type.Array(Text('A host on one of the lists that only a group answers for'))),
  compiled_hosts: Type.Optional(Count('Hosts whose catalogs were compared')),
  servers: Type.Optional(Strict({ old: Text('A URL'), new: Text('A URL') })),
  revision: Type.Optional(Count("The earliest revision of encapi's records that answered")),
  resolver: Type.Optional(
    Text('The server sets it as it stores the result: a digest of the URL of its resolver, if it has one'),
  ),
  assumed: Type.Optional(Type.Array(Text('Only in the results of earlier releases'))),
  unchecked: Type.Optional(Type.Array(Text('What the options left out. Also part of the verdict'))),
});
export type GateReport = Type.Static<typeof GateReport>;

export const GateResult = Type.Object({ id: Type.Integer(), at: Timestamp, report: GateReport });
export type GateResult = Type.Static<typeof GateResult>;

export const CompilerLookups = Type.Object({
  at: Timestamp,
  unrecorded: Type.Optional(
    Type.Object(
      { since: Timestamp, until: Timestamp },
      {
        description:
          "The last time in which a gate had Puppet Servers compile, so that no lookup counted as a compiler's",
      },
    ),
  ),
  hosts: Type.Array(
    Type.Object({
      certname: Type.String(),
      at: Timestamp,
      admitted: Type.Boolean({ description: 'Whether a group answered its last lookup' }),
    }),
  ),
});
export type CompilerLookups = Type.Static<typeof CompilerLookups>;

/** While Puppet Servers compile for it, the gate tells encapi so this often. */
export const GATE_ANNOUNCEMENT_SECONDS = 5;

export const Waiver = Strict({
  host: Unset(Text('A certname, in which * stands for any text')),
  parameter: Unset(Text('A parameter name, in which * stands for any text')),
  class: Unset(Text('A class name, in which * stands for any text')),
  class_parameter: Unset(Text('Such as servers or ntp::servers, in which * stands for any text')),
  cause: Unset(Text('A cause as the gate words it, in which * stands for any text')),
  from: Unset(Text("Today's value, as YAML. The waiver holds only while it is this one")),
  to: Unset(Text('The same for the new value')),
  reason: Type.String({ minLength: 1 }),
  expires: Unset(Text('The last day on which it holds, such as 2027-03-31')),
});
export type Waiver = Type.Static<typeof Waiver>;

export const WaiverList = Type.Array(Waiver);
