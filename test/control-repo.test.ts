import { describe, expect, test } from 'vitest';
import { ControlRepo } from '../gate/control-repo.ts';
import { EXAMPLE_INVENTORY } from '../scripts/project.ts';
import { cli, inventory, node, startEncapi } from './support/encapi.ts';
import { scratch, scratchFile } from './support/files.ts';
import { describeWith } from './support/programs.ts';
import { CONTROL_REPO } from './support/puppet.ts';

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

describeWith(['postgres'], 'a folder of environments', () => {
  test('checks each node in its own, in validate and in the gate', async () => {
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
    const { code, stderr } = await cli(['validate', file, '--control-repo', repo]);
    expect(code).toBe(1);
    expect(stderr.trim().split('\n')).toEqual([
      expect.stringMatching(/^warning: .*i.json:7: .*class ntp is unchecked/),
      'encapi: Puppet would not find every class',
      expect.stringMatching(/nodes.b.role: class roles::web is missing in staging/),
      expect.stringMatching(/the environment gone has no folder/),
    ]);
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
