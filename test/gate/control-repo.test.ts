import { symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ControlRepo } from '../../gate/control-repo.ts';
import { EXAMPLE_INVENTORY } from '../../scripts/project.ts';
import { cli, inventory, node, startEncapi } from '../support/encapi.ts';
import { scratch, scratchFile, writeFiles } from '../support/files.ts';
import { inSteps } from '../support/lifetime.ts';
import { describeWith } from '../support/programs.ts';
import { CONTROL_REPO, compileAll, encOfFile } from '../support/puppet.ts';

describe('a control repo', () => {
  test.each([
    ['roles::infra::k8s::worker', 'found'],
    ['base', 'found'],
    ['base::inner', 'found'],
    ['vendored', 'found'],
    ['roles::infra::k8s::wroker', 'site/roles/manifests/infra/k8s/wroker.pp does not exist'],
    ['roles::misnamed', 'site/roles/manifests/misnamed.pp does not declare it'],
    ['roles::shadowed', 'site/roles/manifests/shadowed.pp does not exist'],
    ['ntp::config', 'only the Puppetfile names the module ntp'],
    ['apt', 'only the Puppetfile names the module apt'],
    ['retired', 'no module retired is on the modulepath (site:modules:vendor/a/modules) or in the Puppetfile'],
  ])('resolves %s as Puppet would', (name, expected) => {
    const repo = new ControlRepo(
      scratch({
        'environment.conf': '# modulepath = old\r\nmodulepath = ./site:modules:vendor/*/modules:$basemodulepath\r\n',
        Puppetfile: `mod 'puppetlabs-ntp', '10.1.0'\nmod "apt",\n  git: 'x'\n# mod 'retired'\n`,
        'site/roles/manifests/infra/k8s/worker.pp': 'class roles::infra::k8s::worker(\n) {}',
        'site/roles/manifests/misnamed.pp': '# class roles::misnamed\nclass roles::misnamed::other {}',
        'modules/roles/manifests/shadowed.pp': 'class roles::shadowed {}',
        'modules/base/manifests/init.pp': 'class base {}\nclass base::inner inherits base {}',
        'vendor/a/modules/vendored/manifests/init.pp': 'class vendored {}',
      }),
    );
    const verdict = repo.check('production', name);
    expect(verdict.reason ?? verdict.kind).toBe(expected);
  });

  test('of the example holds every class of the example', async () => {
    expect(await cli(['validate', EXAMPLE_INVENTORY, '--control-repo', CONTROL_REPO])).toMatchObject({
      code: 0,
      stderr: '',
    });
  });
});

describeWith(['puppet', 'ruby'], 'a control repo, judged by Puppet,', () => {
  async function expectAgreement(files, found, missing) {
    const names = [...found, ...missing];
    const jobs = names.map((name) => ({
      certname: 'a.example.net',
      enc: encOfFile(scratchFile('enc.yaml', { classes: [name], environment: 'production' })),
    }));
    const catalogs = await compileAll(jobs, files);
    const errors = catalogs.map(({ error }) => error).join('\n');
    expect(
      names.filter((_, index) => !catalogs[index].error),
      errors,
    ).toEqual(found);
    const repo = new ControlRepo(join(writeFiles(join(scratch(), 'production'), files), '..'));
    expect(names.filter((name) => repo.check('production', name).kind === 'found')).toEqual(found);
  }

  test('has only the classes that are code, not those in a comment, a string, a heredoc or a regex', async () => {
    // Each piece of code declares `real` and only mentions `fake`.
    const pieces = [
      'class real {} # class fake {}',
      'class real { /* class fake {} */ }',
      '/* a\n class fake {} */ class /* b */ real # c\n {}',
      "# it's /*\nclass real {} # */ class fake {}",
      "$real = ' class fake {} #' class real {}",
      '$real = "# class fake {}" class real {}',
      "$real = '/*' class real {} # */ class fake {}",
      String.raw`$real = ['\' class fake {} \\', "\" class fake {} \\"] class real {}`,
      '$real = "a\nclass fake {}\n" class real {}',
      `$real = "\${ { 'a' => " class fake {} \${'"}'}" }['a'] } class fake {} #" class real {}`,
      `$real = "\\\${ class fake {} $" class real {}`,
      "$real = @(END)\nclass fake {} it's\nEND\nclass real {}",
      '$real = @("THE END":txt/L) class real {}\r\n  class fake {} "\r\n  |- THE END\r\n',
      '$real = [@(A), @(B.*)] # both\nB.*\nclass fake {}\nA\nBx\nclass fake {}\n-B.*\nclass real {}',
      '$real = @(END)\nEND of class fake {}\nthe END\nclass real {}',
      "$real = 'a' =~ / class fake {} '#/ class real {}",
      String.raw`$real = [/\/ class fake \\/] class real {}`,
      "case 'a' { 'b': { $real = 1 } / class fake \"/: {} } class real {}",
      "if 'a' in ['b'] and / class fake '/ in ['b'] { $real = 1 } class real {}",
      '$real = 4 / 2 class real {} $real_2 = $real / 2 # / class fake {}',
      '$real = [(4) / 2] class real {} $real_2 = [4][0] / 2 # / class fake {}',
      "class real {} if false { class { 'fake': } }",
      'class real { if false { notify { a: class => fake } } }',
      'define fake {} class real {}',
      'class real { if false { $a = $class fake() } }',
    ];
    const numbered = (name) => pieces.map((_, index) => `${name}${index}`);
    const files = pieces.map((code, index) => [`manifests/${index}.pp`, code.replace(/real|fake/g, `$&${index}`)]);
    await expectAgreement(Object.fromEntries(files), numbered('real'), numbered('fake'));
  });

  test('names a nested class after those around it', async () => {
    const files = {
      'manifests/site.pp': `class base {}
        class a(Hash $h = { 'k' => {} }, $s = '}') inherits base { if true { $x = 1 } class b { class c::d {} } class e {} }
        class f {}`,
      'modules/m/manifests/init.pp': 'class m { class inner {} class m::twice {} }',
      'modules/conditional/manifests/init.pp': 'class conditional {} if true { class conditional::inner {} }',
    };
    await expectAgreement(
      files,
      ['a', 'a::b', 'a::b::c::d', 'a::e', 'f', 'm::inner', 'm::m::twice'],
      ['b', 'c::d', 'e', 'a::f', 'a::b::e', 'inner', 'm::twice', 'conditional::inner'],
    );
  });

  const MANIFESTS = {
    'manifests/site.pp': 'class site {}',
    'manifests/nodes/deep/web.pp': 'class deep {}',
    'manifests/.hidden.pp': 'class hidden {}',
    'manifests/.old/a.pp': 'class old {}',
    'manifests/site.pp.bak': 'class backup {}',
    'main/one.pp': 'class one {}',
    'main/production/two.pp': 'class two {}',
  };

  test.each([
    ['', ['site', 'deep']],
    ['# manifest = main', ['site', 'deep']],
    ['manifest = main', ['one', 'two']],
    ['  manifest="./main/one.pp"\r\n', ['one']],
    ['manifest = main/$environment', []],
    ['manifest = main/one.pp\nmanifest = manifests', ['one']],
    ['manifest = main # not a comment', []],
    ['[agent]\nmanifest = main', ['site', 'deep']],
  ])('reads the main manifest that %j gives', async (settings, found) => {
    const missing = ['site', 'deep', 'hidden', 'old', 'backup', 'one', 'two'].filter((name) => !found.includes(name));
    await expectAgreement({ ...MANIFESTS, 'environment.conf': settings }, found, missing);
  });

  test('reads the modulepath by the same rules', async () => {
    const files = ['a/first', 'production/named', 'b/last'].map((path) => [
      `${path}/manifests/init.pp`,
      `class ${basename(path)} {}`,
    ]);
    const settings = { 'environment.conf': 'modulepath = a:./$environment:b # not a comment' };
    await expectAgreement({ ...Object.fromEntries(files), ...settings }, ['first'], ['named', 'last']);
  });

  test('follows a link to a manifest, but not one to a folder of them', async () => {
    const folder = scratch({
      'main/a.pp': 'class plain {}',
      'file.pp': 'class linked {}',
      'more/a.pp': 'class far {}',
    });
    symlinkSync('../file.pp', join(folder, 'main/file.pp'));
    symlinkSync('../more', join(folder, 'main/more'));
    symlinkSync('main', join(folder, 'link'));
    await expectAgreement({ 'environment.conf': `manifest = ${folder}/link` }, ['plain', 'linked'], ['far']);
  });
});

describeWith(['postgres'], 'a folder of environments', () => {
  describe('has each node checked in its own', () => {
    const step = inSteps(() => {
      const repo = scratch({
        'production/modules/roles/manifests/web.pp': 'class roles::web {}',
        'production/Puppetfile': "mod 'ntp'",
        'staging/modules/roles/manifests/db.pp': '',
      });
      const declared = [
        node('a', { classes: { ntp: {} } }),
        node('b', { environment: 'staging' }),
        node('c', { environment: 'testing' }),
        node('d', { environment: 'gone' }),
      ];
      const file = scratchFile('i.json', inventory(declared));
      return { repo, declared, file };
    });

    step('by validate', async ({ repo, file }) => {
      const { code, stderr } = await cli(['validate', file, '--control-repo', repo]);
      expect(code).toBe(1);
      expect(stderr.trim().split('\n')).toEqual([
        expect.stringMatching(/^warning: .*i.json:7: .*class ntp is unchecked/),
        'encapi: Puppet would not find every class',
        expect.stringMatching(/nodes.b.role: class roles::web is missing in staging/),
        expect.stringMatching(/the environment gone has no folder/),
      ]);
    });

    step('by the gate', async ({ repo, declared, file }) => {
      const encapi = await startEncapi();
      await encapi.seed(declared);
      const gate = await encapi.cli('gate', '--inventory', file, '--control-repo', repo);
      expect(gate).toMatchObject({
        code: 1,
        stdout: expect.stringMatching(
          /2 hosts: class `roles::web` is not in the control repo.*not checked against the control repo: ntp/s,
        ),
      });
    });
  });
});
