import { Type } from 'typebox';
import { OneOf, Strict, Text } from './parts.ts';
import { Binding, StateId } from './stacks.ts';

// What the script of a stack or module sends and gets. An `external` data source deals only in maps of text.

const Mark = Type.String({ pattern: '^[\\w.-]{1,300}$' });
const Time = Text("The database's time, in microseconds");
const Basis = Text('As the route `basis` gave it when the plan was made');
const Payload = Text('The desired set: pieces of JSON, each gzipped and in base64, joined by commas');
const forHistory = { message: Type.Optional(Type.String()), git_commit: Type.Optional(Type.String()) };

export const TofuBasis = Type.Object({
  basis: Type.String(),
  nonce: Text('The id that a new state takes'),
  time: Time,
  nodes: Text('How many nodes the last commit had, which a destroy deletes'),
  certnames: Text('The first of them, with spaces between. Empty if they are sensitive'),
  destroy_brake: Text('Why the brake would hold that destroy, if it would'),
});
export type TofuBasis = Type.Static<typeof TofuBasis>;

/** Other fields are there to be read in tofu's plan, and are ignored. */
export const TofuQuery = Type.Object({ state: StateId, basis: Basis, payload: Payload });
export type TofuQuery = Type.Static<typeof TofuQuery>;

export const TofuPlan = Type.Object({
  accepted: OneOf(['true', 'false']),
  refusal: Text('Why it is not accepted'),
  mark: Text('That of the last commit while there is nothing to commit, otherwise a new one'),
  effect: Text('Binds the commit to this plan'),
  time: Time,
  summary: Text('The effect in Markdown, for `encapi show-plan`'),
  changes: Text('What a commit would change, for reviewers. Empty if there is nothing to commit'),
  one_field: Text('`true` if the configuration changes one field of one node, and the server has not drifted'),
  has_notes: OneOf(['true', 'false']),
  notes: Text('Warnings'),
});
export type TofuPlan = Type.Static<typeof TofuPlan>;

export const TofuCommit = Strict({
  ...TofuQuery.properties,
  mark: Mark,
  effect: Type.Optional(Binding),
  late_basis: Type.Optional(Text('`true` stands for an `effect` of `none`')),
  ...forHistory,
});
export type TofuCommit = Type.Static<typeof TofuCommit>;

export const TofuReport = Strict({
  mark: Mark,
  is_new: Type.Optional(Text('`true` confirms a commit that the state has just made')),
});
export type TofuReport = Type.Static<typeof TofuReport>;

export const TofuDestroy = Strict({ state: StateId, ...forHistory });
export type TofuDestroy = Type.Static<typeof TofuDestroy>;

export const TofuOptions = Strict({
  allow_mass_change: Type.Optional(Type.Boolean({ description: 'Releases the brake' })),
  take_over: Type.Optional(Type.Boolean({ description: 'Lets a state change a stack that it does not hold' })),
});
export type TofuOptions = Type.Static<typeof TofuOptions>;
