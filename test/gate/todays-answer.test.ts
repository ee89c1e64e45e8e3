import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { sameValue } from '../../core/values/compare.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { ROOT } from '../../scripts/project.ts';
import { RubyLoader } from '../../sources/ruby-loader.ts';
import { sample } from '../support/arbitraries.ts';
import { encOfDocuments, gate, importAndApply } from '../support/cutover.ts';
import { encDocumentText } from '../support/enc-documents.ts';
import { cli, node, startEncapi } from '../support/encapi.ts';
import { scratchFile } from '../support/files.ts';
import { describeWith, succeed, which } from '../support/programs.ts';
import { loadInRuby } from '../support/puppet.ts';
import { cobblerAnswer, serveCobbler } from '../support/stand-ins.ts';

const REJECTED = cobblerAnswer('{ports: {http: 80, https:}}');
/** Ruby reads the anchor `x` and the text `:y`, which is a Symbol. */
const ONLY_FOR_RUBY = cobblerAnswer('\n  v: &x:y');
const TABBED = cobblerAnswer('\n  v:\t1');
const BY_VERSION = cobblerAnswer('\n  ports: 22,80,');

function withRuby(encapi, ruby) {
  return { cli: (...args) => cli(args, { env: { ...encapi.env, ENCAPI_PUPPET_RUBY: ruby } }) };
}

async function seededWith(params) {
  const encapi = await startEncapi();
  await encapi.seed([node('a.test', { params })]);
  return encapi;
}

function gateOfEnc(encapi, document) {
  const old = encOfDocuments({ 'a.test': document });
  return gate(encapi, '--old-enc', old.command, '--hosts', old.hosts);
}

async function gateOfCobbler(encapi, document) {
  const { url } = await serveCobbler({ 'a.test': document });
  return gate(encapi, '--cobbler-url', url);
}

describeWith(['ruby'], 'the Ruby of the gate', () => {
  async function started() {
    const loader = new RubyLoader(process.env);
    onTestFinished(() => loader.stop());
    await loader.started;
    return loader;
  }

  test('gives values back with their order and types', async () => {
    const loader = await started();
    const texts = sample(encDocumentText, 300);
    const loaded = await Promise.all(texts.map((text) => loader.load(text)));
    expect(texts.filter((text, index) => !sameValue(loaded[index].value, readYaml(text, AS_RUBY)[0]))).toEqual([]);
  });

  test.each([
    ['a: 2031-04-01', /Ruby rejects it: .*Date/],
    ['a: !ruby/object:Object {}', /Ruby rejects it: .*Object/],
    ['password: !!float hunter2', /^Ruby rejects it with ArgumentError$/],
    ['&a [*a]', /holds itself/],
  ])('fails on %s', async (text, reason) => {
    expect(await (await started()).load(text)).toEqual({ kind: 'failure', reason: expect.stringMatching(reason) });
  });
});

describeWith(['postgres', 'ruby'], 'with Ruby, the gate', () => {
  test.each([
    ['the old ENC', gateOfEnc],
    ['Cobbler', gateOfCobbler],
  ])('takes a document that Ruby rejects for a failure of %s', async (title, run) => {
    const report = await run(await seededWith({ ports: { http: 80, https: null } }), REJECTED);
    expect(report).toMatchObject({ open: false, broken: [`a.test: ${title} fails`] });
  });

  test.each([
    ['the old ENC', gateOfEnc],
    ['Cobbler', gateOfCobbler],
  ])("takes Ruby's value for a spelling of %s that encapi refuses", async (_, run) => {
    const report = await run(await seededWith({ v: 1 }), TABBED);
    expect(report.differences).toEqual([]);
    expect(report.notProved).toContain("a.test: today's answer has YAML that another Ruby may read otherwise");
  });

  test("closes where Ruby's value differs from the stored one", async () => {
    const report = await gateOfEnc(await seededWith({ v: null }), ONLY_FOR_RUBY);
    expect(JSON.stringify(report.raw.differences)).toContain('the old ENC has :y, the new ENC has null');
  });

  test('starts Ruby once, and ends it', async () => {
    const log = scratchFile('pids', '');
    const ruby = scratchFile('ruby', `#!/bin/sh\necho $$ >>${log}\nexec ${which('ruby')} "$@"\n`);
    const old = encOfDocuments(Object.fromEntries([...'abcdef'].map((name) => [`${name}.test`, cobblerAnswer()])));
    await gate(withRuby(await startEncapi(), ruby), '--old-enc', old.command, '--hosts', old.hosts);
    const pids = readFileSync(log, 'utf8').trim().split('\n');
    expect(pids).toHaveLength(1);
    await expect.poll(() => succeed('sh', ['-c', `kill -0 ${pids[0]} 2>/dev/null || echo ended`])).toBe('ended\n');
  });

  test('closes if Ruby ends during the run', async () => {
    const ruby = scratchFile('ruby', '#!/bin/sh\necho 4.0.3\n');
    const report = await gateOfEnc(withRuby(await seededWith({}), ruby), cobblerAnswer());
    expect(report).toMatchObject({ open: false, problems: [expect.stringContaining('Ruby cannot be run')] });
  });

  test('uses Ruby inside a stack too', async () => {
    const encapi = await seededWith({ v: 1 });
    const { url } = await serveCobbler({ 'a.test': TABBED });
    const input = JSON.stringify({ options: JSON.stringify({ cobblerUrl: url }) });
    const output = await succeed(process.execPath, [join(ROOT, 'dist/encapi-tofu.cjs')], { input, env: encapi.env });
    expect(JSON.parse(output)).toEqual({ open: 'false', report: expect.stringContaining('it was read with Psych') });
  });
});

describeWith(['postgres'], 'without Ruby, the gate', () => {
  const withoutRuby = async (params) => withRuby(await seededWith(params), '/absent/ruby');

  test("says that encapi's reader has read the answers", async () => {
    const report = await gateOfCobbler(await withoutRuby({}), cobblerAnswer());
    expect(report).toMatchObject({ open: true, notes: [expect.stringContaining('read without Ruby')] });
  });

  test('still closes on a document that Ruby rejects', async () => {
    const report = await gateOfEnc(await withoutRuby({ ports: { http: 80, https: null } }), REJECTED);
    expect(report).toMatchObject({ open: false, broken: ['a.test: the old ENC fails'] });
  });

  test("names Cobbler's parameter on which the versions of Ruby differ", async () => {
    const report = await gateOfCobbler(await withoutRuby({ ports: '22,80,' }), BY_VERSION);
    expect(JSON.stringify(report.raw.differences)).toMatch(/ports.*only some versions of Ruby read as 2280/);
  });
});

describeWith(['postgres', 'ruby'], "Cobbler's value on which the versions of Ruby differ", () => {
  test.each(['22,80,', 2280])('closes the gate, also where Ruby is there and encapi has %j', async (ports) => {
    const encapi = await seededWith({ ports });
    const reports = [await gateOfEnc(encapi, BY_VERSION), await gateOfCobbler(encapi, BY_VERSION)];
    expect(reports.map(({ open }) => open)).toEqual([false, false]);
  });

  test.each([[[]], [['--keep-as-read']]])('is imported with a finding, given %j', async (flags) => {
    const { url } = await serveCobbler({ 'a.test': BY_VERSION });
    const { stdout, stderr } = await importAndApply(await startEncapi(), 'cobbler', '--url', url, ...flags);
    expect(stdout).toContain('"22,80,"');
    expect(stderr).toContain('parameters.ports is read differently by the versions of Ruby');
  });

  test('is passed on by the fallback as text', async () => {
    const { url } = await serveCobbler({ 'a.test': BY_VERSION });
    const encapi = await startEncapi({ ENCAPI_FALLBACK_URL: url });
    const [document] = await loadInRuby([(await encapi.lookUp('a.test')).text]);
    expect(document.parameters.ports).toBe('22,80,');
  });
});
