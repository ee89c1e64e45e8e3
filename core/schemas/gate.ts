import { Type } from 'typebox';
import { Strict, Text, Timestamp, Unset } from './parts.ts';

export const Cause = Strict({
  cause: Text('Such as "parameter `tree` is missing"'),
  hosts: Type.Integer({ minimum: 0 }),
  examples: Type.Array(Strict({ host: Type.String(), detail: Type.String() })),
});
export type Cause = Type.Static<typeof Cause>;

export const GateReport = Strict({
  open: Type.Boolean(),
  verdict: Type.String(),
  hosts: Type.Integer({ minimum: 0, description: 'Expected hosts' }),
  failing_hosts: Type.Integer({ minimum: 0 }),
  sources: Type.Array(Strict({ name: Type.String(), hosts: Type.Integer({ minimum: 0 }) })),
  problems: Type.Array(Text('What closes the gate whatever the hosts answer')),
  differences: Type.Array(Cause),
  broken_today: Type.Array(Cause),
  waived: Type.Array(Cause),
  notes: Type.Array(Text('Such as an unused waiver')),
});
export type GateReport = Type.Static<typeof GateReport>;

export const GateResult = Type.Object({ id: Type.Integer(), at: Timestamp, report: GateReport });
export type GateResult = Type.Static<typeof GateResult>;

export const Waiver = Strict({
  host: Unset(Text('A certname, in which * stands for any text')),
  parameter: Unset(Text('A parameter name, in which * stands for any text')),
  reason: Type.String({ minLength: 1 }),
  expires: Unset(Text('The last day on which it holds, such as 2027-03-31')),
});
export type Waiver = Type.Static<typeof Waiver>;

export const WaiverList = Type.Array(Waiver);
