import { describe, expect, test } from 'vitest';
import { ENCAPI_ENC } from '../../scripts/project.ts';
import { encOfDocuments, gate, importAndApply, inPuppet } from '../support/cutover.ts';
import { inventory, nodes, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { compileAll, notices } from '../support/puppet.ts';
import { deadUrl } from '../support/stand-ins.ts';

const SITE = {
  'manifests/site.pp': `
    class web { notify { 'web': } }
    class first { notify { 'first': } }
    class ntp ($server = 'pool', $iburst = false) { notify { "ntp \${server} \${iburst}": } }
    if defined('$enc_role') { notify { "role \${enc_role}": } }
    if defined('$enc_env') { notify { "env \${enc_env}": } }
    if defined('$reboot') { notify { "reboot \${type($reboot, 'generalized')} \${!!$reboot}": } }`,
};
const NEEDS = ['postgres', 'puppet', 'ruby', 'curl'];

async function applied(files) {
  const encapi = await startEncapi();
  const { code, stderr } = await encapi.cli('apply', scratch(files));
  expect([code, stderr]).toEqual([0, '']);
  return encapi;
}

/** By certname, the notices of the catalog that real Puppet compiles. */
async function noticesOf(encapi, certnames, env) {
  const jobs = certnames.map((certname) => ({ certname, enc: ENCAPI_ENC }));
  const catalogs = await compileAll(jobs, SITE, { env: { ...encapi.env, ...env } });
  return Object.fromEntries(certnames.map((certname, index) => [certname, notices(catalogs[index])]));
}

describeWith(NEEDS, 'with default settings, real Puppet', () => {
  const estate = setUpOnce(async () => {
    const encapi = await applied({
      'inventory.yaml': `
defaults: { role: null, environment: production, enc_variables: false }
roles: { web: {} }
groups:
  syd: { match: { certname: "*.syd" }, classes: { ntp: { server: shared, iburst: true } } }
  ordered: { match: { certname: [of-group, overrules] }, classes: [web, first] }
  by-name: { match: { certname: joins }, classes: [first, web], priority: 1 }
  joined: { match: { certname: joins }, classes: [web, ntp] }
nodes:
  sent: { classes: { ntp: { server: t1 } } }
  sent.syd: { classes: { ntp: { server: t1 } } }
  unsent: { classes: { ntp: { server: t1 } }, send_class_params: false }
  unsent.syd: { classes: { ntp: { server: t1 } }, send_class_params: false }
  map: { classes: { web: , first: } }
  of-group: { classes: { first: } }
  overrules: { classes: [first, web] }
  joins:
  variables: { role: web, enc_variables: true }`,
      'table.csv':
        'certname,role,environment,enc_variables,params.reboot\nboolean,(none),production,FALSE,FALSE\n' +
        'text,(none),production,FALSE,"yaml:""FALSE"""\n',
    });
    return { encapi, notices: await noticesOf(encapi, await encapi.certnames()) };
  });

  test.each([
    ["gets a node's class parameters", 'sent', ['ntp t1 false']],
    ["gets them over a group's", 'sent.syd', ['ntp t1 true']],
    ['gets none that are kept back', 'unsent', ['ntp pool false']],
    ["gets only a group's where the node's are kept back", 'unsent.syd', ['ntp shared true']],
    ['gets the classes of a map in their order', 'map', ['web', 'first']],
    ['gets the classes of a group in their order', 'of-group', ['web', 'first']],
    ["gets a node's order over a group's, also one by name", 'overrules', ['first', 'web']],
    ['gets an order that keeps those of two groups', 'joins', ['first', 'web', 'ntp pool false']],
    ['gets a Boolean for the cell FALSE', 'boolean', ['reboot Boolean false']],
    ['gets text for that word as YAML', 'text', ['reboot String true']],
    ['gets enc_role and enc_env where they are not switched off', 'variables', ['role [web]', 'env production', 'web']],
  ])('%s', (_, certname, expected) => {
    expect(estate.notices[certname]).toEqual(expected);
  });

  test('differs from a compiler with ENCAPI_CLASS_PARAMS in what is kept back', async () => {
    expect(await noticesOf(estate.encapi, ['unsent', 'unsent.syd'], { ENCAPI_CLASS_PARAMS: 'true' })).toEqual({
      unsent: ['ntp t1 false'],
      'unsent.syd': ['ntp t1 true'],
    });
  });

  test('gets the values that explain shows as sent', async () => {
    const { values } = await estate.encapi.client.explain('unsent.syd');
    expect(values.filter(({ field }) => field.endsWith('ntp.server'))).toMatchObject([
      { field: 'classes.ntp.server', value: 'shared', layer: 'group' },
      { field: 'unsent classes.ntp.server', value: 't1', layer: 'node' },
    ]);
  });

  test('gets an answer without enc_role from the cache too', async () => {
    const ENCAPI_CACHE_DIR = scratch();
    const { stdout } = await estate.encapi.enc('map', { ENCAPI_CACHE_DIR });
    expect(stdout).toBe('classes:\n  - web\n  - first\nenvironment: production\nparameters: {}\n');
    const cached = await estate.encapi.enc('map', { ENCAPI_CACHE_DIR, ENCAPI_URL: await deadUrl() });
    expect(cached.stdout.replace(/^#.*\n/m, '')).toBe(stdout);
  });
});

describeWith(NEEDS, 'a takeover', () => {
  const DOCUMENTS = {
    'none.net': 'classes: [web]\nenvironment: production\n',
    'empty.net': '{}\n',
    'role.net': 'classes: [web]\nparameters: {enc_role: frontend}\n',
    'env.net': 'classes: [web]\nenvironment: production\nparameters: {enc_env: prod, environment: qa}\n',
    'both.net': 'classes: [web]\nenvironment: production\nparameters: {enc_role: [web], enc_env: production}\n',
  };
  const FILES = Object.fromEntries(Object.entries(DOCUMENTS).map(([name, text]) => [`${name}.yaml`, text]));
  const WAYS = {
    'import enc': async (old) => {
      const encapi = await startEncapi();
      await importAndApply(encapi, 'enc', '--command', old.command, '--hosts', old.hosts);
      return encapi;
    },
    'a folder of ENC documents': () => applied(FILES),
  };

  describe.each(Object.keys(WAYS))('by %s', (way) => {
    const taken = setUpOnce(async () => {
      const old = encOfDocuments(DOCUMENTS);
      return { old, encapi: await WAYS[way](old) };
    });

    test('changes no catalog of manifests that read enc_role and enc_env', async () => {
      const { changed, after } = await inPuppet(taken.encapi, taken.old.command, Object.keys(DOCUMENTS), SITE);
      expect([changed, notices(after['role.net'])]).toEqual([[], ['role frontend', 'web']]);
    });

    test('opens the gate without an assumption about them', async () => {
      const report = await gate(taken.encapi, '--old-enc', taken.old.command, '--hosts', taken.old.hosts);
      expect([report.open, report.verdict]).toEqual([true, expect.not.stringContaining('enc_role')]);
    });
  });

  test('adds both to a folder in which a file says enc_variables: true', async () => {
    const encapi = await applied({ ...FILES, 'settings.yaml': 'enc_variables: true' });
    expect(await noticesOf(encapi, ['none.net'])).toEqual({ 'none.net': ['role [web]', 'env production', 'web'] });
  });
});

describeWith(['postgres'], 'the brake', () => {
  const classes = { a: {}, b: { x: 1 } };
  const group = (listed) => ({ groups: { all: { match: { certname: '*' }, classes: listed } } });
  const file = (fields, sections = group(['c', 'd'])) =>
    scratchFile('inventory.json', inventory(nodes(12, { classes, ...fields }), sections));
  const encapi = setUpOnce(async () => {
    const started = await startEncapi();
    await started.cli('apply', file());
    return started;
  });

  test.each([
    ['class parameters that are no longer sent', { send_class_params: false }, undefined, '- classes.b.x: 1'],
    ['variables that are no longer added', { enc_variables: false }, undefined, '+ enc_variables: false'],
    ["another order of a node's classes", { classes: { b: { x: 1 }, a: {} } }, undefined, 'only the order changes'],
    ["another order of a group's classes", {}, group(['d', 'c']), '["roles::web", "a", "b", "d", "c"]'],
  ])('counts %s, which the plan shows', async (_, fields, sections, shown) => {
    const { stdout, stderr } = await encapi.cli('apply', file(fields, sections), '--dry-run');
    expect([stdout, stderr]).toEqual([expect.stringContaining(shown), expect.stringContaining('12 of the 12 hosts')]);
  });
});
