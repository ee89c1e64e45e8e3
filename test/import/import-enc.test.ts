import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { readAsPuppet } from '../../core/classify/enc-answer.ts';
import { compareAnswers } from '../../core/gate/compare.ts';
import { SEED } from '../support/arbitraries.ts';
import { encOfDocuments, gate, hostsFile, importAndApply } from '../support/cutover.ts';
import { encDocumentText } from '../support/enc-documents.ts';
import { cli, node, startClosedEncapi, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { inspectInRuby } from '../support/puppet.ts';
import { puppetDbHandler, serveHttp } from '../support/stand-ins.ts';

/** As Ruby's `to_yaml` writes a host of Foreman's. */
const FROM_FOREMAN = `---
parameters:
  hostgroup: base/web
  foreman_interfaces:
  - ip: 192.0.2.10
    mac: '52:54:00:12:34:56'
    attrs: {}
    identifier:
  kernel_modules: &1
    zram: 1.0
    443: :web
classes:
  ntp:
    modules: *1
  roles::web:
environment: testing
`;

describeWith(['postgres', 'curl', 'ruby'], 'an ENC executable', () => {
  describe('of random documents', () => {
    const encapi = setUpOnce(async () => {
      const generated = fc.sample(encDocumentText, { seed: SEED, numRuns: 60 });
      const loadable = await inspectInRuby(generated);
      const documents = [FROM_FOREMAN, '{}', '{"classes": ["a"]}', ...generated.filter((_, index) => loadable[index])];
      const old = encOfDocuments(Object.fromEntries(documents.map((text, index) => [`h${index}`, text])));
      const started = await startClosedEncapi();
      await importAndApply(started, 'enc', '--command', old.command, '--hosts', old.hosts);
      return { ...started, old, documents };
    });

    test('is taken over as Ruby reads it', async () => {
      const { documents } = encapi;
      const served = await Promise.all(documents.map(async (_, index) => (await encapi.enc(`h${index}`)).stdout));
      expect(await inspectInRuby(served)).toEqual(await inspectInRuby(documents));
    });

    test('opens the gate once it is imported', async () => {
      const { old, documents } = encapi;
      expect(await gate(encapi, '--old-enc', old.command, '--hosts', old.hosts)).toMatchObject({
        open: true,
        compared_hosts: documents.length,
      });
    });
  });

  describe("that takes an argument and fails for a host of PuppetDB's", () => {
    const encapi = setUpOnce(async () => {
      const old = encOfDocuments({ 'a.net': FROM_FOREMAN });
      const command = `${scratchFile('enc', `#!/bin/sh\necho cached >&2\n[ "$1" = --flag ] && exec ${old.command} "$2"\n`)} --flag`;
      const puppetdb = ['--puppetdb-url', await serveHttp(puppetDbHandler([node('a.net'), node('lost.net')]))];
      const started = await startEncapi();
      const flags = [...puppetdb, '--exclude', 'lost.*'];
      const imported = await importAndApply(
        started,
        'enc',
        '--command',
        command,
        '--role-pattern',
        'roles::*',
        ...flags,
      );
      return { ...started, command, puppetdb, flags, imported };
    });

    test('is not imported unless that host is excluded', async () => {
      const { command, puppetdb } = encapi;
      expect(await encapi.cli('import', 'enc', '--command', command, ...puppetdb)).toMatchObject({
        code: 1,
        stdout: '',
        stderr: expect.stringMatching(/lost.net: exit 1.*--exclude/s),
      });
    });

    test('gives a role by --role-pattern', () => {
      expect(encapi.imported.stdout).toMatch(/role: roles::web\n/);
    });

    test('has what it writes to stderr reported by the import', () => {
      expect(encapi.imported.stderr).toMatch(/also wrote to stderr\n +a.net: cached/);
    });

    test('has that host reported by the gate as broken today', async () => {
      const { command, puppetdb } = encapi;
      expect((await gate(encapi, '--old-enc', command, ...puppetdb)).broken).toEqual(['lost.net: the old ENC fails']);
    });

    test('has an answer from its cache reported by the gate as not proved', async () => {
      const { command, flags } = encapi;
      expect((await gate(encapi, '--old-enc', command, ...flags)).notProved).toEqual([
        'a.net: the old ENC answered from its cache',
      ]);
    });
  });

  test('has the passwords in its arguments and on its stderr kept out of reports', async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a.net'), node('b.net')]);
    const script = `#!/bin/sh\necho "using https://admin:Canary7x@h/" >&2\n[ "$3" = a.net ] && echo 'classes: []'\n`;
    const command = `sh ${scratchFile('enc', script)} --password Canary7x`;
    const hosts = ['--hosts', scratchFile('hosts', 'a.net\nb.net\n')];
    const outputs = [
      await encapi.cli('gate', '--old-enc', command, ...hosts),
      await encapi.cli('import', 'enc', '--command', command, ...hosts),
      await encapi.sql('select report from audit.gate_results'),
    ];
    for (const output of outputs)
      expect([...new Set(JSON.stringify(output).match(/Canary7x|not shown/g))]).toEqual(['not shown']);
  });

  test("is not pointed at encapi by the operator's shell", async () => {
    const encapi = await startEncapi();
    await encapi.seed([node('a')]);
    const old = scratchFile(
      'enc',
      '#!/bin/sh\n[ -n "$ENCAPI_URL" ] && exec curl -sf "$ENCAPI_URL/api/v1/nodes/$1/enc"\necho "classes: [other]"',
    );
    expect((await gate(encapi, '--old-enc', old, '--hosts', hostsFile(['a']))).differences).toContain(
      'a: class `other` is missing',
    );
  });

  test.each([
    ['nothing', '', /prints nothing/],
    ['a date', 'parameters:\n  day: 2026-01-01\n', /the date 2026-01-01/],
    ['bytes that are not UTF-8', Buffer.from('parameters: {a: \xe9}', 'latin1'), /not UTF-8/],
    ['a byte-order mark', '\ufeffclasses: [a]\nenvironment: qa\n', /byte-order mark/],
  ])('that prints %s is not imported', async (_name, text, message) => {
    const old = encOfDocuments({ a: '' });
    writeFileSync(join(old.folder, 'a'), text);
    expect(await cli(['import', 'enc', '--command', old.command, '--hosts', old.hosts])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(message),
    });
  });

  test('needs a list of hosts', async () => {
    const old = encOfDocuments({ 'a.net': 'classes: [a]' });
    expect((await cli(['import', 'enc', '--command', old.command])).code).toBe(2);
  });

  test('is asked for hosts in lower case', async () => {
    const old = encOfDocuments({ 'a.net': 'classes: [a]' });
    const { stdout } = await cli(['import', 'enc', '--command', old.command, '--hosts', hostsFile(['A.net'])]);
    expect(load(stdout).nodes).toEqual({ 'a.net': { role: 'a', verbatim: true, enc_variables: false } });
  });
});

describeWith(['ruby'], 'the comparison of two answers', () => {
  test('finds a difference exactly when Ruby reads one', async () => {
    /** Each changes a document in one place, or only its spelling. */
    const swaps = [
      [/\b(\d+)\b/g, '"$1"'],
      [/\b(\d+)\.0\b/g, '$1'],
      [/\b(\d)(\d\d)\b/g, '$1_$2'],
      [/\b(?:yes|ON|true|yEs)\b/g, 'True'],
      [/~|\bnull\b/g, 'Null'],
      [/"(\w+)"/g, '$1'],
      [/^( {4,})(\S.*: \S.*\n)\1(\S.*: \S.*\n)/gm, '$1$3$1$2'],
      [/([[{])([^,[\]{}"]+), ([^,[\]{}"]+)(?=[,\]}])/g, '$1$3, $2'],
    ];
    const pairs = fc.sample(fc.tuple(encDocumentText, fc.nat()), { seed: SEED, numRuns: 400 }).flatMap(([text, pick]) =>
      swaps.flatMap(([pattern, replacement]) => {
        const matches = [...text.matchAll(pattern)];
        const match = matches[pick % matches.length];
        if (!match) return [];
        const changed = replacement.replace(/\$(\d)/g, (_, group) => match[group]);
        return [[text, text.slice(0, match.index) + changed + text.slice(match.index + match[0].length)]];
      }),
    );
    const inRuby = await inspectInRuby(pairs.flat(), { sortsNames: true });
    const verdicts = pairs.flatMap((pair, index) => {
      const [before, after] = inRuby.slice(2 * index, 2 * index + 2);
      if (before === null || after === null) return [];
      const differs = compareAnswers(...pair.map(readAsPuppet), ['a', 'b']).length > 0;
      expect(differs, pair.join('\n')).toBe(before !== after);
      return [differs];
    });
    expect(
      Math.min(...[true, false].map((verdict) => verdicts.filter((each) => each === verdict).length)),
    ).toBeGreaterThan(100);
  });
});
