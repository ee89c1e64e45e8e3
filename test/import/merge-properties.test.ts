import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { dump, load } from 'js-yaml';
import { expect, test } from 'vitest';
import { decodeNode } from '../../core/codec/records.ts';
import { unsentClasses } from '../../core/model/class-parameters.ts';
import { toInventory } from '../../inventory/from-import.ts';
import { importInto } from '../../inventory/merge/into.ts';
import { readInventory } from '../../inventory/read.ts';
import { SEED } from '../support/arbitraries.ts';
import { scratch } from '../support/files.ts';
import { declaredClassifier } from '../support/records.ts';

// The source and the user both make small changes between imports. The test compares hosts' answers, as flat facts such
// as `class ntp` or `param p`, and knows nothing of how the merge works.

const certname = fc.constantFrom('a', 'b', 'c');
const role = fc.constantFrom('web', 'db');
const className = fc.constantFrom('ntp', 'ssh', 'db');
const name = fc.constantFrom('p', 'q');
const value = fc.constantFrom(1, 1, 2, 3);
const orGone = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const params = fc.dictionary(name, value, { noNullPrototype: true });
const classes = fc.dictionary(className, params, { maxKeys: 2, noNullPrototype: true });
const host = fc.record(
  { role, environment: fc.constant('production'), params, classes, verbatim: fc.boolean() },
  { noNullPrototype: true },
);

/** A change is a path into a document, and the new value there. Undefined removes it. */
const change = (...steps) => fc.tuple(...steps.map((step) => (typeof step === 'string' ? fc.constant(step) : step)));
const hostChange = fc.oneof(
  change('nodes', certname, orGone(host)),
  change('nodes', certname, 'role', fc.option(role)),
  change('nodes', certname, 'environment', fc.constantFrom('production', 'staging', null)),
  change('nodes', certname, 'params', name, orGone(value)),
  change('nodes', certname, 'classes', className, orGone(params)),
  change('nodes', certname, 'classes', className, name, orGone(value)),
  change('nodes', certname, fc.constantFrom('send_class_params', 'enc_variables'), fc.boolean()),
);
const fileChange = fc.oneof(
  { arbitrary: hostChange, weight: 3 },
  change('roles', role, 'default_params', name, orGone(value)),
  change('roles', role, 'classes', className, orGone(params)),
  change('groups', 'staging', fc.constant('params'), name, value),
  change('groups', 'staging', fc.constant('classes'), className, params),
  change('defaults', 'send_class_params', fc.constant(false)),
);
const rounds = fc.array(
  fc.record({
    edits: fc.array(fileChange, { maxLength: 3 }),
    changes: fc.array(hostChange, { minLength: 1, maxLength: 3 }),
    /** The user moves a class from the nodes of a role to the role. */
    moved: orGone(fc.tuple(role, className)),
    /** The user moves the usual environment from the nodes to `defaults`. */
    sharesEnvironment: fc.boolean(),
  }),
  { minLength: 1, maxLength: 3 },
);

function makeChange(document, steps) {
  const path = steps.slice(0, -2);
  const [key, given] = steps.slice(-2);
  if (path[0] === 'nodes' && path.length > 1 && !document.nodes[path[1]]) return;
  if (key === 'environment' && given === null && !document.nodes[path[1]].verbatim) return;
  const parent = path.reduce((above, step) => (above[step] ??= {}), document);
  if (given === undefined) delete parent[key];
  else parent[key] = structuredClone(given);
}

function edited(text, { edits, moved: [movedRole, movedClass] = [], sharesEnvironment }) {
  const document = { ...load(text), environments: undefined };
  const asMap = (listed) =>
    Object.assign({}, ...listed.map((item) => (typeof item === 'string' ? { [item]: {} } : item)));
  for (const its of Object.values(document.nodes)) if (Array.isArray(its.classes)) its.classes = asMap(its.classes);
  document.roles = { db: {}, web: {}, ...document.roles };
  for (const steps of edits) makeChange(document, steps);
  for (const its of Object.values(document.nodes)) {
    if (its.role !== movedRole || !its.classes?.[movedClass]) continue;
    makeChange(document, ['roles', movedRole, 'classes', movedClass, its.classes[movedClass]]);
    delete its.classes[movedClass];
  }
  if (sharesEnvironment) {
    for (const its of Object.values(document.nodes)) {
      if (!('environment' in its)) its.environment = document.defaults?.environment ?? null;
      if (its.environment === 'production') delete its.environment;
    }
    makeChange(document, ['defaults', 'environment', 'production']);
  }
  if (document.groups) document.groups.staging.match = { environment: 'staging' };
  return dump(JSON.parse(JSON.stringify(document)));
}

/** By certname, what the host gets. `sends ntp` says whether its own parameters of that class are sent by default. */
function answersOf(declared) {
  const classify = declaredClassifier(declared);
  const factsOf = (node) => {
    const { classes: all, parameters, environment, added } = classify(node);
    return Object.fromEntries([
      ['role', node.role],
      ['environment', environment],
      ['variables', 'enc_role' in added],
      ...Object.entries(parameters).map(([key, item]) => [`param ${key}`, item]),
      ...Object.keys(node.classes)
        .filter((its) => Object.keys(node.classes[its]).length > 0)
        .map((its) => [`sends ${its}`, !unsentClasses(node).includes(its)]),
      ...all.flatMap(([its, given]) => [
        [`class ${its}`, true],
        ...Object.entries(given).map(([key, item]) => [`class ${its} ${key}`, item]),
      ]),
    ]);
  };
  return Object.fromEntries(declared.nodes.map((node) => [node.certname, factsOf(node)]));
}

function declaredIn(file) {
  const { declared, errors } = readInventory(file);
  expect(errors).toEqual([]);
  return declared;
}

/** Whether a host gets the classes that both sets give it in one order. */
function agreeOnOrder(its, ...sets) {
  const [a, b] = sets.map((declared) => {
    const node = declared.nodes.find((each) => each.certname === its);
    return node ? declaredClassifier(declared)(node).classes.map(([listed]) => listed) : [];
  });
  return a.filter((listed) => b.includes(listed)).join() === b.filter((listed) => a.includes(listed)).join();
}

function imported({ nodes }) {
  const declared = Object.entries(nodes).map(([its, fields]) =>
    decodeNode({ certname: its, ...fields, class_order: fields.verbatim ? Object.keys(fields.classes) : null }),
  );
  return toInventory({ nodes: declared, notes: [] }, { dropParams: [], shareDefaults: true }).declared;
}

/** What the roles and groups of a file give. It goes with them, and does not follow a host to others. */
function sharedFacts(text) {
  const { roles = {}, groups = {} } = load(text);
  return [...Object.values(roles), ...Object.values(groups)].flatMap((its) => [
    ...Object.keys(its.default_params ?? its.params ?? {}).map((key) => `param ${key}`),
    ...Object.entries(its.classes ?? {}).flatMap(([listed, given]) =>
      ['', ...Object.keys(given)].map((key) => `class ${listed} ${key}`.trim()),
    ),
  ]);
}

/** Only a side that gives the class parameters has a say in whether they are sent. */
function losesSending(base, source, file, merged) {
  return merged !== undefined && merged !== (source === base ? (file ?? source) : (source ?? file));
}

/** The facts of one host that are not as the side that changed them has them. */
function lostChanges({ base, source, file, merged }, shared) {
  if (!base || !source || !file) {
    const exists = Boolean(base ? source && file : (source ?? file));
    if (exists !== Boolean(merged)) return ['the host'];
    return Object.keys(merged ? { ...file, ...source } : {}).filter(
      (fact) => merged[fact] !== (source?.[fact] ?? file?.[fact] ?? null),
    );
  }
  const hasMoved = ['role', 'environment'].some((fact) => merged?.[fact] !== file[fact]);
  return Object.keys({ ...base, ...source, ...file, ...merged }).filter((fact) => {
    if (fact.startsWith('sends')) return losesSending(base[fact], source[fact], file[fact], merged?.[fact]);
    const isConflict = file[fact] !== base[fact] && file[fact] !== source[fact];
    if (source[fact] !== base[fact]) return isConflict || merged?.[fact] !== source[fact];
    const isOfLayers = hasMoved && shared.includes(fact) && (base[fact] === undefined || file[fact] !== base[fact]);
    return merged?.[fact] !== file[fact] && !isOfLayers;
  });
}

test('every change of the source and every edit of the file reaches the answer, or is reported', () => {
  const outcomes = { merged: 0, reported: 0 };
  const folder = scratch();
  let run = 0;
  const property = fc.property(fc.record({ a: host, b: host, c: host }), rounds, (first, later) => {
    const file = join(folder, `${run++}.yaml`);
    const source = { nodes: structuredClone(first) };
    const runImport = () => importInto(file, imported(source), { isUntouched: () => false });
    runImport();
    for (const round of later) {
      const lastImport = imported(structuredClone(source));
      const text = edited(readFileSync(file, 'utf8'), round);
      writeFileSync(file, text);
      const edit = declaredIn(file);
      for (const steps of round.changes) makeChange(source, steps);
      try {
        runImport();
      } catch (error) {
        expect([error.message, readFileSync(file, 'utf8')]).toEqual([
          expect.stringMatching(/conflicts? with the source|would change what the source gives/),
          text,
        ]);
        outcomes.reported++;
        return;
      }
      const [thisImport, result] = [imported(source), declaredIn(file)];
      const [base, now, before, after] = [lastImport, thisImport, edit, result].map(answersOf);
      for (const its of ['a', 'b', 'c']) {
        const answers = { base: base[its], source: now[its], file: before[its], merged: after[its] };
        const context = `${its}: ${JSON.stringify(answers, null, 1)}\n${text}\n${readFileSync(file, 'utf8')}`;
        expect(lostChanges(answers, sharedFacts(text)), context).toEqual([]);
        if (base[its] && agreeOnOrder(its, lastImport, edit))
          expect(agreeOnOrder(its, thisImport, result), context).toBe(true);
      }
      outcomes.merged++;
    }
  });
  fc.assert(property, { seed: SEED, numRuns: 400 });
  expect(outcomes.merged).toBeGreaterThan(3 * outcomes.reported);
  expect(outcomes.reported).toBeGreaterThan(20);
});
