import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ROOT, TERMINUS } from '../../scripts/project.ts';
import { classifierCases } from '../support/classifier-cases.ts';
import { scratchFile } from '../support/files.ts';
import { setUpOnce } from '../support/lifetime.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { startTerminus } from '../support/terminus.ts';
import { terminusCases } from '../support/terminus-cases.ts';

describeWith(['postgres', 'puppet', 'ruby', 'curl', 'openssl'], 'the terminus', () => {
  const ruby = setUpOnce(() => ({ lookUp: startTerminus() }));
  const lookUp = (...args) => ruby.lookUp(...args);
  classifierCases(lookUp);
  terminusCases(lookUp);

  test('is loaded from the load path, even if Puppet finds the copy in a module first', async () => {
    const copy = scratchFile('encapi.rb', readFileSync(TERMINUS));
    const script = 'load ARGV[0]; print Puppet::Node::Encapi.instance_method(:find).source_location[0]';
    expect(await succeed('ruby', [`-I${join(ROOT, 'puppet/lib')}`, '-e', script, copy])).toBe(TERMINUS);
  });
});
