import fc from 'fast-check';

// Matches and nodes from few values, so that they often meet, and with those that JavaScript and SQL might take differently.

/** Addresses, and texts that nearly are. */
export const addressLike = fc.oneof(
  fc.ipV4(),
  fc.ipV6(),
  fc.ipV4Extended(),
  fc
    .array(fc.constantFrom('1', 'fF', '12345', ':', '::', '1:', '1:2:3:', '1.2.3.4', '01.2.3.4', '1.2.3', '.'))
    .map((parts) => parts.join('')),
);

const octet = fc.constantFrom(
  '0',
  '1',
  '10',
  '255',
  '255',
  '254',
  '128',
  '256',
  '00',
  '007',
  '010',
  '009',
  '089',
  '0000',
);
const dotted = fc.oneof(
  fc.array(octet, { minLength: 4, maxLength: 4 }).map((octets) => octets.join('.')),
  fc.constantFrom('255.255.255.0', '255.255.000.000', '255.0.255.0', '255.255.255.255', '0.0.0.0', '128.0.0.0'),
);
const writtenAddress = fc
  .tuple(
    fc.oneof({ weight: 4, arbitrary: dotted }, fc.ipV6(), addressLike, fc.constantFrom('dhcp', '-', '')),
    fc.constantFrom('', '', '', '', '', '%eth0', '%', '%é'),
    fc.oneof(
      { weight: 3, arbitrary: fc.constant('') },
      fc.constantFrom('/24', '/64', '/08', '/'),
      dotted.map((mask) => `/${mask}`),
    ),
    fc.constantFrom(' ', ' ', ',', ', ', ';', '\t', '\n', '\r\n', '\u00a0', '\u2003', ''),
  )
  .map((parts) => parts.join(''));

/** Addresses as a spreadsheet may hold them: padded, with a zone or a netmask, and several in one text. */
export const addressText = fc.array(writtenAddress, { minLength: 1, maxLength: 3 }).map((words) => words.join(''));

const ADDRESSES = [
  ' 10.001.002.003',
  '192.0.2.1, 10.1.3.0 255.255.255.0',
  '10.1.2.3/255.0.0.0',
  'dhcp;2001:db8::1%eth0',
  '10.1.2.3',
  '10.1.2.4/24',
  '10.1.2.3/33',
  '10.1.3.0',
  '010.1.2.3',
  '2001:DB8::1',
  '::ffff:10.1.2.3',
  '::',
];
const SUBNETS = ['10.0.0.0/8', '10.1.2.3/30', '10.1.2.0/23', '0.0.0.0/0', '2001:db8::/33', '::ffff:0:0/96', '::/0'];
const TEXTS = ['', 'a', 'A', 'ab', 'a.b', 'a\nb', 'a\n', '9', '1.5', 'true', 'é😀', '%_', '"\\', '[a]+(b)?|^$', '{1}'];
const PATTERNS = [
  '*',
  'a*',
  '*b',
  'a*b',
  'a.*',
  '*.*',
  '*\\',
  '[a]*',
  '*|^$',
  '{*}',
  '%*',
  '*😀',
  '1*',
  '**',
  'a.**',
  'a*a',
];

const scalar = fc.constantFrom(...TEXTS, 9, 1.5, -0.25, 1e20, true, false, null);
const name = fc.constantFrom('p', 'q', 'not', 'a.b', '"');

function condition(leaf) {
  return fc.letrec((tie) => ({
    any: fc.oneof(
      { maxDepth: 2 },
      leaf,
      fc.array(tie('any'), { maxLength: 3 }),
      tie('any').map((not) => ({ not })),
    ),
  })).any;
}

const subnet = fc.constantFrom(...SUBNETS);
const ofParameter = condition(
  fc.oneof(
    scalar,
    fc.constantFrom(...PATTERNS),
    fc.oneof(subnet, fc.array(subnet, { maxLength: 2 })).map((in_subnet) => ({ in_subnet })),
  ),
);

function nonEmpty(fields) {
  return fc
    .subarray(Object.keys(fields), { minLength: 1, maxLength: Math.min(2, Object.keys(fields).length) })
    .chain((keys) => fc.record(Object.fromEntries(keys.map((key) => [key, fields[key]])), { noNullPrototype: true }));
}

const conditions = {
  certname: condition(fc.constantFrom('a', 'A*', '*b', 'a.b', '*', null)),
  role: condition(fc.constantFrom('roles::web', 'roles::*', null)),
  environment: condition(fc.constantFrom('production', 'testing', '*', null)),
  stack: condition(fc.constantFrom('one', '*', null)),
  params: fc.dictionary(name, ofParameter, { minKeys: 1, maxKeys: 1, noNullPrototype: true }),
};
const plainMatch = fc.oneof(nonEmpty(conditions), nonEmpty({ params: conditions.params }));

export const anyMatch = fc.oneof(
  { weight: 3, arbitrary: plainMatch },
  {
    weight: 1,
    arbitrary: nonEmpty({ ...conditions, not: fc.oneof(plainMatch, fc.array(plainMatch, { maxLength: 2 })) }),
  },
);

const item = fc.oneof(scalar, fc.constantFrom(...ADDRESSES, 1e21, 1e-7, { a: 1 }, [['a']]));

export const anySubject = fc.record({
  certname: fc.constantFrom('a', 'AB', 'a.b', 'b'),
  role: fc.constantFrom('roles::web', 'roles::db', ''),
  environment: fc.constantFrom('production', 'testing'),
  verbatim: fc.boolean(),
  strict_addresses: fc.boolean(),
  no_environment: fc.boolean(),
  stack: fc.constantFrom('one', 'two', null),
  params: fc.dictionary(name, fc.oneof(item, item, fc.array(item, { maxLength: 2 })), {
    minKeys: 2,
    noNullPrototype: true,
  }),
});
