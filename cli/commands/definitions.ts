import type { Command } from 'commander';
import { replacing } from '../../core/codec/put.ts';
import { decodeRole } from '../../core/codec/records.ts';
import type { Params } from '../../core/values/value.ts';
import {
  clientFor,
  define,
  defineRead,
  defineWrite,
  type JsonFlag,
  type PlanFlags,
  parameter,
  releasesBrake,
  repeatable,
} from '../options.ts';
import { abbreviateParams, show, table } from '../output.ts';
import { addGetAndDelete, recordText } from './records.ts';

type SetFlags = PlanFlags & { desc?: string; param?: Params; notSecret?: string[] };

function addRoleCommands(group: Command): void {
  defineRead(group, 'list', 'List roles', 'encapi role list').action(async (flags: JsonFlag) =>
    show(flags, await clientFor().roles.list(), (roles) =>
      table(
        ['NAME', 'DESCRIPTION', 'DEFAULTS'],
        roles.map((role) => [role.name, role.description, abbreviateParams(decodeRole(role).default_params)]),
      ),
    ),
  );
  addGetAndDelete(group, 'roles::base', (client) => client.roles);
  defineWrite(
    group,
    'set <name>',
    'Create or replace a role',
    'encapi role set roles::web --desc "Web server" --param port=80',
  )
    .option('--desc <text>', 'its description')
    .option('--param <name=value>', 'a default: JSON if it parses, else a string (repeatable)', parameter)
    .option('--not-secret <name>', 'a name whose value only looks like a secret (repeatable)', repeatable)
    .option('--allow-mass-change', 'release the brake')
    .action(async (name: string, flags: SetFlags) => {
      const body = {
        description: flags.desc,
        not_secret: flags.notSecret,
        ...replacing('default_params', flags.param),
      };
      show(
        flags,
        await clientFor(flags).roles.put(name, body, { allow_mass_change: releasesBrake(flags) || undefined }),
        recordText,
      );
    });
}

function addStatusCommands(group: Command): void {
  defineRead(group, 'list', 'List statuses', 'encapi status list').action(async (flags: JsonFlag) =>
    show(flags, await clientFor().statuses.list(), (statuses) =>
      table(
        ['NAME', 'DESCRIPTION'],
        statuses.map((status) => [status.name, status.description]),
      ),
    ),
  );
  addGetAndDelete(group, 'development', (client) => client.statuses);
  defineWrite(group, 'set <name>', 'Create or replace a status', 'encapi status set testing --desc "The agent chooses"')
    .option('--desc <text>', 'its description')
    .action(async (name: string, flags: SetFlags) =>
      show(flags, await clientFor(flags).statuses.put(name, { description: flags.desc }), recordText),
    );
}

export function addDefinitionCommands(program: Command): void {
  addRoleCommands(define(program, 'role', 'List, show and change roles'));
  addStatusCommands(define(program, 'status', 'List, show and change statuses, which are Puppet environments'));
}
