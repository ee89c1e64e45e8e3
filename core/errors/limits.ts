const MIB = 1024 * 1024;

export const LIMITS = {
  nameLength: 255,
  textLength: 2000,
  /** How deep the lists and maps of one parameter may nest. */
  nesting: 32,
  integerDigits: 1000,
  /** The field `exact` of one record. */
  exactCharacters: 4 * MIB,
  bodyBytes: MIB,
  stackBodyBytes: 64 * MIB,
  /** The size of a compressed stack. tofu passes it in variables, for which Linux allows a program 2 MB. */
  payloadCharacters: 1_800_000,
  /** The roles and the environments of a stack each have this limit too. */
  stackNodes: 250_000,
  stackGroups: 10_000,
  /** Patterns, subnets and other values in the match of one group. */
  matchValues: 1000,
  /** The maps, lists and scalars of a stack count together. */
  stackValues: 5_000_000,
  /** The changes listed in one plan, as JSON. The rest are counted. */
  planCharacters: 128 * MIB,
  gateResultBytes: 32 * MIB,
  inventoryBytes: 64 * MIB,
  /** Problems sent in one reply. The reply also says how many there are in all. */
  listedProblems: 1000,
} as const;
