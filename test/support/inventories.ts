import fc from 'fast-check';

// Valid inventories that combine every kind of declaration, each with the ENC documents that the manual promises for it.
// Values are YAML text that an inventory and Ruby read alike, so the documents owe nothing to encapi's own code.

export const ROLES = ['roles::db', 'roles::web'];
export const CLASSES = ['base', 'ntp', 'ssh', 'zone'];
export const PARAMETERS = ['one', 'two', 'three'];
const CERTNAMES = ['a.example.net', 'b.example.net', 'c.example.net'];

const value = fc.constantFrom(
  ...['1', '"80,443"', 'true', 'null', '[x, 0.5]', '{a: 1, b: 2}'],
  // JSON cannot hold these.
  ...['{z: 1, a: 2}', '{443: https, 80: http}', '!!float 2.0', '9007199254740993', '[{b: 1, a: 2}]'],
);

/** Pairs in any order. */
function entries(names, item) {
  return fc.uniqueArray(fc.tuple(fc.constantFrom(...names), item), { selector: ([name]) => name });
}

const params = entries(PARAMETERS, value);
const values = { params, classes: entries(CLASSES, params), listsClasses: fc.boolean() };

const node = fc
  .record({ role: fc.option(fc.constantFrom(...ROLES), { freq: 3 }), verbatim: fc.boolean() })
  .chain(({ role, verbatim }) =>
    fc.record({
      ...values,
      role: fc.constant(role),
      verbatim: fc.constant(verbatim),
      sends: fc.constantFrom(undefined, undefined, false, ['ntp', 'ssh']),
      encVariables: fc.boolean(),
      environment: fc.constantFrom('production', 'testing', ...(verbatim ? [null] : [])),
      classes: entries(role ? [role, ...CLASSES] : CLASSES, params),
    }),
  );

/** A group is named by its priority, so that no two tie. */
export const someInventory = fc.record({
  roles: fc.tuple(...ROLES.map((name) => fc.tuple(fc.constant(name), fc.record(values)))),
  groups: entries([-5, 10, 20], fc.record({ ...values, members: fc.subarray(CERTNAMES, { minLength: 1 }) })),
  nodes: entries(CERTNAMES, node).filter(({ length }) => length > 0),
});

function map(pairs) {
  return `{${pairs.map(([name, text]) => `"${name}": ${text}`).join(', ')}}`;
}

function classesText({ classes, listsClasses }) {
  const pairs = classes.map(([name, its]) => [name, map(its)]);
  if (!listsClasses) return map(pairs);
  return `[${pairs.map((pair) => (pair[1] === '{}' ? `"${pair[0]}"` : map([pair]))).join(', ')}]`;
}

export function inventoryText({ roles, groups, nodes }) {
  const roleText = (role) => `{default_params: ${map(role.params)}, classes: ${classesText(role)}}`;
  const groupText = (priority, group) =>
    `{priority: ${priority}, match: {certname: [${group.members}]}, params: ${map(group.params)}, classes: ${classesText(group)}}`;
  const nodeText = (its) =>
    `{role: ${JSON.stringify(its.role)}, environment: ${its.environment}, verbatim: ${its.verbatim}, ` +
    `send_class_params: ${JSON.stringify(its.sends ?? null)}, enc_variables: ${its.encVariables}, ` +
    `params: ${map(its.params)}, classes: ${classesText(its)}}`;
  return `stack: generated
roles: ${map(roles.map(([name, role]) => [name, roleText(role)]))}
groups: ${map(groups.map(([priority, group]) => [`g${priority}`, groupText(priority, group)]))}
nodes: ${map(nodes.map(([certname, its]) => [certname, nodeText(its)]))}
`;
}

/** The order of docs/groups.md. `layers` come lowest first, and the last is the node. Only a list can place the role. */
function classOrder(role, layers) {
  const usual = (names) => [...new Set([role, ...names.toSorted()])].filter(Boolean);
  const written = ({ classes, listsClasses }) => {
    const names = classes.map(([name]) => name);
    return [...new Set([...(listsClasses && names.includes(role) ? [] : [role]), ...names])].filter(Boolean);
  };
  let lists = layers.toReversed().map(written);
  const order = String(lists[0]) === String(usual(lists[0])) ? usual([]) : [...lists[0]];
  for (;;) {
    lists = lists.map((list) => list.filter((name) => !order.includes(name))).filter(({ length }) => length > 0);
    if (lists.length === 0) return order;
    const free = lists.flat().filter((name) => lists.every((list) => list.indexOf(name) <= 0));
    order.push(free.sort()[0] ?? lists[0][0]);
  }
}

/** By certname, what a compiler with default settings must get, apart from `enc_role` and `enc_env`. */
export function expectedDocuments({ roles, groups, nodes }) {
  const documentOf = (certname, its) => {
    const shared = groups.filter(([, { members }]) => members.includes(certname));
    const ofRole = roles.filter(([name]) => name === its.role).map(([, role]) => [0, role]);
    const isSent = (name) => (Array.isArray(its.sends) ? its.sends.includes(name) : its.sends !== false);
    const own = { ...its, classes: its.classes.map(([name, given]) => [name, isSent(name) ? given : []]) };
    const layers = [...[...shared, ...ofRole].sort(([a], [b]) => a - b).map(([, layer]) => layer), own];
    const merged = (lists) => map([...new Map(lists.flat())]);
    const classes = layers.flatMap((layer) => layer.classes);
    const names = classOrder(its.role, layers);
    const paramsOf = (name) => merged(classes.filter(([other]) => other === name).map(([, given]) => given));
    const isImposed = its.environment === 'production' || (its.verbatim && its.environment);
    return `classes: ${map(names.map((name) => [name, paramsOf(name)]))}
${isImposed ? `environment: ${its.environment}` : ''}
parameters: ${merged(layers.map((layer) => layer.params))}
`;
  };
  return new Map(nodes.map(([certname, its]) => [certname, documentOf(certname, its)]));
}
