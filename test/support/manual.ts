import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ROOT } from '../../scripts/project.ts';
import { run } from '../../scripts/sandbox.ts';
import { scratch, scratchFile } from './files.ts';

/** The fenced blocks of a page in their order, including those inside a list item. */
export function codeBlocks(page) {
  const markdown = readFileSync(join(ROOT, page), 'utf8');
  const found = [...markdown.matchAll(/^( *)(`{3,}|~{3,})(.*)\n([\s\S]*?)^\1\2$/gm)];
  expect(markdown.match(/```+|~~~+/g), `${page} has a fence that is not read`).toHaveLength(found.length * 2);
  return found.map(([, indent, , language, text]) => ({
    language,
    text: text.replace(new RegExp(`^${indent}`, 'gm'), ''),
  }));
}

/** The commands of a script, one a line, with continued lines joined and without comments. */
export function commandsOf(script) {
  return script
    .replace(/\s*\\\n\s*/g, ' ')
    .split('\n')
    .map((line) => line.replace(/(?:^|\s+)#[^'"]*$/, '').trim())
    .filter(Boolean);
}

/** A user's variables: none from the npm that runs the tests, an empty home, and an npm that stays offline. */
export function usersVariables() {
  const fromNpm = Object.keys(process.env).filter((name) => /^npm_/i.test(name));
  return {
    ...Object.fromEntries(fromNpm.map((name) => [name, undefined])),
    HOME: scratch(),
    npm_config_cache: scratch(),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
    NO_COLOR: '1',
  };
}

/**
 * A terminal, which keeps its folder and its exported variables from one command to the next. `type` fails the test
 * unless the command exits with 0, and answers "yes" if the command asks, as `tofu apply` does.
 */
export function openTerminal(cwd, env) {
  const state = scratchFile('state', '');
  const save = '{ export -p; printf "cd %q\\n" "$PWD"; } >"$0"';
  const typed = [];
  return {
    type: async (command) => {
      const args = [
        '--norc',
        '-e',
        '-o',
        'pipefail',
        '-c',
        `. "$0"\n${command}\nended=$?\n${save}\nexit $ended`,
        state,
      ];
      const result = await run('bash', args, { cwd, env, input: 'yes\n' });
      expect(result.code, `${command}\n${result.output}`).toBe(0);
      typed.push({ command, ...result });
      return { command, ...result };
    },
    /** What the commands that match have printed. */
    printedBy: (pattern) => typed.filter(({ command }) => pattern.test(command)).map(({ stdout }) => stdout),
  };
}
