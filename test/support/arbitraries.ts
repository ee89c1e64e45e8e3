import fc from 'fast-check';

export const SEED = 20261225;

/** Strings that some YAML reader, Terraform, CDKTF, a shell or SQL would take for something else. */
export const TRICKY_STRINGS = [
  ...`true null ~ .inf -.inf .nan yes No ON off yEs tRuE nUll .iNf y n 9 0755 0640 0x1F 1.10 .5 1.0e+3 0b101 12:30
    12:30:45 1_000 0x_ .e+1 1,000 80,443 1,2,3 1,000.5 2026-01-01 2026-01-01T10:00:00Z 2026-1-1 2031-4-1 :symbol ::1 *x @x
    &x !x 1e3 089 10:20:30:40:50:59 << = - ? --- ... a: a:b [a] {a} " ' \\ \\n "a" 'a' it's\\" # | > % \` 1.0 -0 +1 1:02.5
    %{facts.networking.fqdn} \${HOME} $\${x} $$\${x} %%{x} \${1+1} \${TfToken[TOKEN.0]} #{TfToken[TOKEN.1]} &{TfToken[TOKEN.2]}
    -1.888154589708815e+289 ENC[PKCS7,MIIBiQ+/==] $(id) ');drop-- <b>x</b> __proto__ constructor`.split(/\s+/),
  ...['', ' ', ' a ', 'a: b', 'a #b', '- a', '2026-01-01 10:00:00 +1000', 'a\nb', 'a\n', '\r\n', '\t', 'e\u0301', '😀'],
  ...['\u007f', '\u0085', '\u00a0', '\u2028', '\u2029', '\ufeff', '\ufffe', '\uffff', '\u001b[31m', 'long '.repeat(40)],
];

const text = fc.oneof(
  fc.constantFrom(...TRICKY_STRINGS),
  fc.string({ unit: 'binary' }).map((raw) => raw.replaceAll('\0', '')),
  fc.string({ unit: fc.constantFrom(...'0123456789:,._-+eExbo ') }),
  fc.string(),
);
const key = text.filter((name) => name !== '<<');
const number = fc.oneof(
  fc.integer(),
  fc.maxSafeInteger(),
  fc.double({ noNaN: true, noDefaultInfinity: true }),
  fc.double({ min: 1e15, max: 1e24, noNaN: true }),
);

export const jsonValue = fc
  .letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(text, text, number, fc.boolean(), fc.constant(null)),
      fc.array(tie('value'), { maxLength: 4 }),
      fc.dictionary(key, tie('value'), { maxKeys: 4, noNullPrototype: true }),
    ),
  }))
  .value.map((value) => JSON.parse(JSON.stringify(value)));

export function sample(arbitrary, count) {
  return fc.sample(arbitrary, { seed: SEED, numRuns: count });
}

/** Checks a property with the fixed seed. A failure is shrunk to its smallest case. */
export function holds(...arbitrariesAndPredicate) {
  fc.assert(fc.property(...arbitrariesAndPredicate), { seed: SEED, numRuns: 500 });
}

// Few names and values, so that records and layers often meet.

function mapOf(keys, values) {
  return fc.dictionary(fc.constantFrom(...keys), values, { noNullPrototype: true });
}

export const someParams = mapOf(['a', 'b', 'c'], fc.constantFrom(null, false, 0, '', 1.5, { a: 1 }, { b: 2 }, ['x']));
export const someRole = fc.constantFrom('roles::web', 'roles::db');
export const someEnvironment = fc.constantFrom('production', 'staging', 'testing');
export const someClasses = mapOf(['roles::web', 'ntp', 'a::z', 'a_b', 'a1'], someParams);
export const someOrder = fc.option(fc.array(fc.constantFrom('roles::web', 'ntp', 'a::z', 'a_b', 'a1', 'absent')));
export const someNode = fc.record({
  certname: fc.constantFrom('a', 'b', 'c', 'd'),
  role: someRole,
  environment: someEnvironment,
  params: someParams,
  classes: someClasses,
});
/** Nodes with every field, in any combination. */
export const someDeliveredNodes = fc.uniqueArray(
  fc
    .tuple(
      someNode,
      fc.record({
        role: fc.oneof(someRole, fc.constant('')),
        class_order: someOrder,
        verbatim: fc.boolean(),
        no_environment: fc.boolean(),
        send_class_params: fc.constantFrom(true, false, ['ntp'], ['a_b', 'absent']),
        enc_variables: fc.boolean(),
        strict_addresses: fc.boolean(),
      }),
    )
    .map(([node, delivery]) => ({ ...node, ...delivery })),
  { selector: ({ certname }) => certname, maxLength: 4 },
);
export const someNodes = fc.uniqueArray(someNode, { selector: ({ certname }) => certname, maxLength: 4 });

const someMatch = fc.constantFrom(
  { certname: '*' },
  { certname: ['a', 'c'] },
  { role: 'roles::w*' },
  { role: null },
  { environment: { not: 'production' } },
  { stack: 'one' },
  { params: { a: [0, false, 'x'] } },
  { not: { params: { b: '*' } } },
);
export const someGroups = fc.uniqueArray(
  fc.record(
    {
      name: fc.constantFrom('g', 'h', 'H', 'i'),
      match: someMatch,
      priority: fc.constantFrom(-1, 0, 10, 11),
      params: someParams,
      classes: someClasses,
      class_order: someOrder,
    },
    { requiredKeys: ['name', 'match'], noNullPrototype: true },
  ),
  { selector: ({ name }) => name, maxLength: 4 },
);
