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
  /** The characters of a regular expression, and the steps of its program. */
  regexSize: 1000,
  /** The paths of facts and trusted data that all rules read together. */
  factPaths: 100,
  /** The values of those paths for one host, as JSON. */
  factBytes: 16 * 1024,
  /** What a stack token may write, so that no lookup keeps a replica busy. Sizes are in characters of JSON. */
  stackToken: {
    /** Comparisons that it takes to find the groups of one node. A long text counts as several. */
    comparisons: 50_000,
    /** The values of one node, with those of its role and its groups. */
    answerValues: 5000,
    answerSize: 128 * 1024,
    /** These two are for all the groups of its stacks together. */
    matchValues: 10_000,
    groupsSize: 4 * MIB,
  },
  /** The maps, lists and scalars of a stack count together. */
  stackValues: 5_000_000,
  /** The changes listed in one plan, as JSON. The rest are counted. */
  planCharacters: 128 * MIB,
  gateResultBytes: 32 * MIB,
  inventoryBytes: 64 * MIB,
  /** Problems sent in one reply. The reply also says how many there are in all. */
  listedProblems: 1000,
} as const;
