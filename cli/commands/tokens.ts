import type { Command } from 'commander';
import type { TokenView } from '../../core/schemas/access.ts';
import { clientFor, define, defineRead, defineWrite, duration, type JsonFlag, type WriteFlags } from '../options.ts';
import { show, table, toSeconds } from '../output.ts';

function stateOf({ revoked_at, expires_at }: TokenView): string {
  if (revoked_at) return 'revoked';
  return expires_at && Date.parse(expires_at) <= Date.now() ? 'expired' : 'valid';
}

function tokenTable(tokens: TokenView[]): string {
  const rows = tokens.map((token) => [
    token.name,
    token.scope,
    stateOf(token),
    toSeconds(token.created_at),
    toSeconds(token.expires_at),
  ]);
  return table(['NAME', 'SCOPE', 'STATE', 'CREATED', 'EXPIRES'], rows);
}

export function addTokenCommands(program: Command): void {
  const group = define(program, 'token', 'Create, list and revoke named tokens');

  defineWrite(
    group,
    'create <name>',
    'Create a token and print it, this once',
    'encapi token create ci-k8s --scope stack:k8s --expires 90d',
  )
    .requiredOption('--scope <scope>', 'compiler, read, testing, override, stack:PATTERN or full')
    .option('--expires <duration>', 'how long it holds (default: until revoked)', duration)
    .action(async (name: string, flags: WriteFlags & { scope: string; expires?: string }) => {
      const created = await clientFor(flags).createToken({ name, scope: flags.scope, expires_in: flags.expires });
      show(flags, created, ({ token }) => token);
    });

  defineRead(group, 'list', 'List tokens', 'encapi token list').action(async (flags: JsonFlag) =>
    show(flags, await clientFor().tokens(), tokenTable),
  );

  defineWrite(group, 'revoke <name>', 'Revoke a token', 'encapi token revoke ci-k8s').action(
    async (name: string, flags: WriteFlags) =>
      show(flags, await clientFor(flags).revokeToken(name), () => `revoked token ${name}`),
  );
}
