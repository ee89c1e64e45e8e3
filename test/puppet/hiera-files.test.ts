import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { hieraFiles } from '../../core/classify/explain.ts';
import { scratchFile } from '../support/files.ts';
import { describeWith } from '../support/programs.ts';
import { CONTROL_REPO, compileAll, encOfFile, notices } from '../support/puppet.ts';

const ROLES = ['roles', 'roles::web', 'roles::web::edge', 'roles::web::edge::sydney'];

describeWith(['puppet'], 'the Hiera files that explain lists', () => {
  test("are those that Puppet reads with the example's hierarchy, at every depth of role", async () => {
    const example = (name) => readFileSync(join(CONTROL_REPO, name), 'utf8');
    const dataFiles = ROLES.map((role) => `hieradata/${role.replaceAll('::', '/')}.yaml`);
    const files = {
      ...Object.fromEntries(dataFiles.map((file) => [file, `read: [${file}]`])),
      'hiera.yaml': example('hiera.yaml'),
      'manifests/site.pp': `${example('manifests/site.pp')}
        notify { lookup('read', Array, 'unique').reverse_each.map |$file| { $file }.join(' '): }`,
    };
    const jobs = ROLES.map((role) => ({
      certname: 'web1.example.net',
      enc: encOfFile(scratchFile('answer.yaml', JSON.stringify({ parameters: { enc_role: [role] } }))),
    }));
    const listed = ROLES.map((role) => hieraFiles(role).filter((file) => file.endsWith('.yaml')));
    expect(listed.map((names) => [names.join(' ')])).toEqual((await compileAll(jobs, files)).map(notices));
  });
});
