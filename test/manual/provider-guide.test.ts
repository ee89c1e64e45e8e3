import { delimiter } from 'node:path';
import { expect, test } from 'vitest';
import { ENCAPI } from '../../scripts/project.ts';
import { startEncapi } from '../support/encapi.ts';
import { scratch, writeFiles } from '../support/files.ts';
import { codeBlocks, commandsOf, openTerminal, usersVariables } from '../support/manual.ts';
import { describeWith } from '../support/programs.ts';
import { TOFU } from '../support/tofu.ts';

describeWith([...TOFU, 'git', 'bash'], 'docs/node-beside-vm.md', () => {
  test('has commands that print what it shows when they are typed in order', async () => {
    const encapi = await startEncapi();
    const folder = scratch();
    const bin = scratch({ encapi: `#!/bin/sh\nexec '${process.execPath}' '${ENCAPI}' "$@"` });
    const user = usersVariables();
    writeFiles(user.HOME, { '.gitconfig': '[user]\nname = ci\nemail = ci@example.net\n' });
    const PATH = bin + delimiter + process.env.PATH;
    const terminal = openTerminal(folder, {
      ...user,
      ...encapi.env,
      PATH,
      TF_CLI_CONFIG_FILE: undefined,
      TF_CLI_ARGS: '-no-color',
    });
    const shown = [];
    let last = null;
    for (const { language, text } of codeBlocks('docs/node-beside-vm.md')) {
      if (language === 'hcl') writeFiles(folder, { [text.match(/^# (\S+)/)[1]]: text });
      else if (language === 'sh') for (const command of commandsOf(text)) last = await terminal.type(command);
      else {
        expect(last.stdout, `the output of ${last.command}`).toContain(text);
        shown.push(language);
      }
    }
    expect(shown).toEqual(['yaml', 'text', 'markdown']);
    const commit = (await terminal.type('git rev-parse HEAD')).stdout.slice(0, 7);
    expect(terminal.printedBy(/encapi history/)).toEqual([expect.stringMatching(`ci-web01.*${commit}`)]);
    expect(await encapi.certnames()).toEqual([]);
  });
});
