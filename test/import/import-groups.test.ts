import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeNode } from '../../core/codec/records.ts';
import { fromWritten } from '../../core/codec/written.ts';
import { Float } from '../../core/values/value.ts';
import { toInventory } from '../../inventory/from-import.ts';
import { importInto } from '../../inventory/merge/into.ts';
import { readInventory } from '../../inventory/read.ts';
import { INVENTORY_WRITERS } from '../../inventory/write.ts';
import { SEED } from '../support/arbitraries.ts';
import { encOfDocuments, gate, importAndApply } from '../support/cutover.ts';
import { cli, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { inspectInRuby } from '../support/puppet.ts';
import { declaredClassifier } from '../support/records.ts';

const REGIONS = ['syd1', 'mel1', 'akl1'];

/** 60 hosts by certname, whose values go by region, rack and role. */
function estate(edit = () => {}) {
  const host = (index) => {
    const region = REGIONS[index % 3];
    const params = { region, ntp: `ntp.${region}.example.net`, rack: `r${index % 6}`, pdu: `pdu-of-rack-${index % 6}` };
    return { role: `role${index % 5}`, params: { ...params, serial: index, tier: `tier${index % 5}`, zone: 'UTC' } };
  };
  const hosts = Object.fromEntries(Array.from({ length: 60 }, (_, index) => [`h${index}.example.net`, host(index)]));
  edit(hosts);
  return hosts;
}

function source(hosts, options) {
  const nodes = Object.entries(hosts).map(([certname, node]) =>
    decodeNode({
      certname,
      ...fromWritten({ environment: 'production', ...node }),
    }),
  );
  return toInventory({ nodes, notes: [] }, { dropParams: [], shareDefaults: true, makeGroups: true, ...options })
    .declared;
}

function answers(declared) {
  const classify = declaredClassifier(declared);
  const answer = ({ classes, environment, parameters }) => ({ classes, environment, parameters });
  return Object.fromEntries(declared.nodes.map((node) => [node.certname, answer(classify(node))]));
}

const today = (hosts) => answers(source(hosts, { makeGroups: false, shareDefaults: false }));

function served(file) {
  const { errors, declared } = readInventory(file);
  expect(errors).toEqual([]);
  return answers(declared);
}

const scalar = fc.constantFrom('a', 'b', 'a*', '', 1, '1', true, null, new Float(1), ['a'], ['a', 'b'], { a: 1 });

/** Hosts of two sites, most of whose values go by site. */
const anyEstate = fc
  .record({
    sites: fc.array(fc.dictionary(fc.constantFrom('p', 'q', 'r', 'not'), scalar, { noNullPrototype: true }), {
      minLength: 2,
      maxLength: 2,
    }),
    strays: fc.array(
      fc.tuple(fc.nat(23), fc.constantFrom('p', 'q', 'r', 'ip'), fc.option(scalar, { nil: undefined })),
      { maxLength: 4 },
    ),
    shows: fc.subarray(['domain', 'v4', 'v6', 'role']),
  })
  .map(({ sites, strays, shows }) => {
    const hosts = Array.from({ length: 24 }, (_, index) => {
      const site = index % 2;
      const ip = shows.includes('v6')
        ? `2001:db8:${site}::${index + 1}`
        : `10.0.${shows.includes('v4') ? site : 0}.${index}`;
      const role = `role${shows.includes('role') ? site : index % 3}`;
      return [
        `h${index}.${shows.includes('domain') ? `s${site}.` : ''}example.net`,
        { role, params: { ...sites[site], ip } },
      ];
    });
    for (const [index, name, value] of strays) {
      if (value === undefined) delete hosts[index][1].params[name];
      else hosts[index][1].params[name] = value;
    }
    return Object.fromEntries(hosts);
  });

describe('an import with groups', () => {
  test('says each shared value once, by what it depends on', () => {
    const { groups, roles, nodes } = source(
      estate((hosts) => Object.assign(hosts['h3.example.net'].params, { ntp: 'own' })),
    );
    expect(Object.fromEntries(groups.map(({ name, params }) => [name, Object.keys(params).join()]))).toEqual({
      'example.net': 'zone',
      ...Object.fromEntries(REGIONS.map((region) => [`region-${region}`, 'ntp'])),
      ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((rack) => [`rack-r${rack}`, 'pdu'])),
    });
    expect(roles[0].default_params).toEqual({ tier: 'tier0' });
    expect(nodes[0].params).toEqual({ region: 'syd1', rack: 'r0', serial: 0 });
    expect(nodes.find(({ certname }) => certname === 'h3.example.net').params.ntp).toBe('own');
  });

  test.each([
    [(index) => `198.18.${index % 3}.${index}`, '198.18.0.0/24'],
    [(index) => `2001:DB8:${index % 3}::${index}/64`, '2001:db8:0::/48'],
  ])('matches by subnet where the address gives the value', (address, in_subnet) => {
    const hosts = estate();
    for (const [index, { params }] of Object.values(hosts).entries()) params.ip = address(index);
    expect(source(hosts).groups).toContainEqual(
      expect.objectContaining({
        match: { params: { ip: { in_subnet } } },
        params: { region: 'syd1', ntp: 'ntp.syd1.example.net' },
      }),
    );
  });

  test('changes no answer', () => {
    let withGroups = 0;
    const property = fc.property(anyEstate, fc.boolean(), (hosts, shareDefaults) => {
      const declared = source(hosts, { shareDefaults });
      if (declared.groups) withGroups++;
      expect(served(scratchFile('i.yaml', INVENTORY_WRITERS.yaml(declared)))).toEqual(today(hosts));
    });
    fc.assert(property, { seed: SEED, numRuns: 150 });
    expect(withGroups).toBeGreaterThan(75);
  });
});

describe('a merge into a file with groups', () => {
  const read = (file) => readFileSync(file, 'utf8');
  const run = (file, hosts) => importInto(file, source(hosts), { isUntouched: () => false });

  function imported(hosts = estate(), from = '', to = '') {
    const file = join(scratch(), 'site.yaml');
    run(file, hosts);
    writeFileSync(file, read(file).replace(from, to));
    return file;
  }

  function newLines(file, hosts) {
    const before = new Set(read(file).split('\n'));
    run(file, hosts);
    expect(served(file)).toEqual(today(hosts));
    return read(file)
      .split('\n')
      .filter((line) => !before.has(line))
      .map((line) => line.trim());
  }

  const inMelbourne = (hosts) => Object.values(hosts).filter(({ params }) => params.region === 'mel1');

  test('leaves the file as it is while the source is', () => {
    const file = imported();
    const before = read(file);
    expect(run(file, estate())).toEqual([`${file}: 0 nodes added, 0 changed, 0 removed, 60 unchanged.`]);
    expect(read(file)).toBe(before);
  });

  test('makes a change on the group only if all its members change alike', () => {
    const all = estate((hosts) => {
      for (const { params } of inMelbourne(hosts)) params.ntp = 'new';
    });
    const file = imported();
    expect(newLines(file, all)).toEqual(['ntp: new']);
    expect(read(file).match(/ntp: new/g)).toHaveLength(1);
    all['h1.example.net'].params.ntp = 'own';
    expect(newLines(file, all)).toEqual(['ntp: own']);
    for (const { params } of inMelbourne(all)) delete params.ntp;
    expect(newLines(file, all)).toEqual([]);
  });

  describe('whose value changes for all the hosts that were read', () => {
    const after = setUpOnce(() => {
      const file = imported(
        estate(),
        'nodes:',
        'nodes:\n  mine: {role: role0, environment: production, params: {region: mel1}}',
      );
      const hosts = estate((all) => {
        for (const { params } of inMelbourne(all)) params.ntp = 'new';
      });
      importInto(file, source(hosts), { isUntouched: (certname) => certname === 'h1.example.net' });
      return { text: read(file), nodes: served(file) };
    });

    test("changes the group, and so the user's own nodes", () => {
      expect(after.text.match(/ntp: new/g)).toHaveLength(1);
      expect(after.nodes.mine.parameters.ntp).toBe('new');
    });

    test('keeps the old value for a host that is left out', () => {
      expect(after.nodes['h1.example.net'].parameters.ntp).toBe('ntp.mel1.example.net');
    });
  });

  test('gives a new or moved host only what its groups do not', () => {
    const hosts = estate((all) => {
      all['new.example.net'] = structuredClone(all['h0.example.net']);
      Object.assign(all['h0.example.net'].params, { region: 'mel1', ntp: 'ntp.mel1.example.net' });
    });
    const file = imported();
    newLines(file, hosts);
    expect(read(file).match(/ntp:/g)).toHaveLength(3);
  });

  test('keeps what the user added to a group with the group', () => {
    const file = imported(estate(), 'ntp: ntp.syd1.example.net', '$&\n      mine: 1');
    run(
      file,
      estate((hosts) => {
        hosts['new.example.net'] = structuredClone(hosts['h0.example.net']);
        Object.assign(hosts['h0.example.net'].params, { region: 'mel1', ntp: 'ntp.mel1.example.net' });
        delete hosts['h3.example.net'];
      }),
    );
    const { 'new.example.net': added, 'h0.example.net': moved } = served(file);
    expect([added.parameters.mine, moved.parameters.mine]).toEqual([1, undefined]);
  });

  test('is refused where a group would give a host what the source does not', () => {
    const file = imported();
    const before = read(file);
    expect(() =>
      run(
        file,
        estate((hosts) => delete hosts['h1.example.net'].params.ntp),
      ),
    ).toThrow(/site.yaml:\d+: h1.example.net: group region-mel1 would give it params.ntp, which the source does not/);
    expect(read(file)).toBe(before);
  });

  describe('and with defaults that the user added', () => {
    function withNewHost() {
      const file = imported(estate(), 'nodes:', 'defaults: {params: {mine: 1}, classes: [motd]}\nnodes:');
      const hosts = estate((all) => Object.assign(all, { 'new.example.net': structuredClone(all['h0.example.net']) }));
      run(file, hosts);
      return { file, hosts };
    }

    test('gives them to a new host', () => {
      const { file } = withNewHost();
      expect(served(file)['new.example.net']).toEqual(served(file)['h0.example.net']);
      expect(served(file)['new.example.net'].parameters.mine).toBe(1);
    });

    test('is refused if they would give a new host what only other hosts have', () => {
      const { file, hosts } = withNewHost();
      writeFileSync(file, read(file).replace('mine: 1', 'mine: 1, serial: 0'));
      hosts['bare.example.org'] = { role: 'bare' };
      expect(() => run(file, hosts)).toThrow('bare.example.org: params.serial should be unset, but would be 0');
    });
  });

  test('gives what a fresh import gives, or names the group in the way', () => {
    let merges = 0;
    const property = fc.property(anyEstate, anyEstate, (first, second) => {
      const file = imported(first);
      try {
        run(file, second);
      } catch (error) {
        expect(error.message).toContain('a group would change what the source gives a host');
        return;
      }
      merges++;
      expect(served(file)).toEqual(today(second));
    });
    fc.assert(property, { seed: SEED, numRuns: 100 });
    expect(merges).toBeGreaterThan(30);
  });
});

describeWith(['postgres', 'curl', 'ruby'], 'encapi import', () => {
  const encapi = setUpOnce(async () => {
    const document = ({ role, params }) =>
      `classes: [${role}]\nenvironment: production\nparameters: ${JSON.stringify(params).replace('"UTC"', '{443: web, 80: 1.0}')}\n`;
    const documents = Object.entries(estate())
      .slice(0, 30)
      .map(([certname, host]) => [certname, document(host)]);
    const old = encOfDocuments(Object.fromEntries(documents));
    const args = ['enc', '--command', old.command, '--hosts', old.hosts];
    const started = await startEncapi();
    await importAndApply(started, ...args, '--groups');
    return { ...started, old, args };
  });

  test('offers groups where they would save values', async () => {
    expect((await cli(['import', ...encapi.args])).stderr).toContain(
      'With --groups, 15 groups would replace 120 values on nodes',
    );
  });

  test('makes them with --groups', async () => {
    expect(await encapi.client.groups.list()).toHaveLength(15);
  });

  test('makes groups that open the gate', async () => {
    const { old } = encapi;
    expect(await gate(encapi, '--old-enc', old.command, '--hosts', old.hosts)).toMatchObject({
      open: true,
      compared_hosts: 30,
    });
  });

  test('keeps the exact form of a value that it moves to a group', async () => {
    const [zone] = await inspectInRuby([(await encapi.enc('h0.example.net')).stdout]);
    expect(zone).toMatch(/443.*web.*80.*1\.0/);
  });
});
