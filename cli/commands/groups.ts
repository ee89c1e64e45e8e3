import type { Command } from 'commander';
import { ageText } from '../../core/match/known-facts.ts';
import { nameRows } from '../../core/plan/plan-text.ts';
import type { GroupMembers, GroupSummary, GroupView } from '../../core/schemas/groups.ts';
import { counted, shorten } from '../../core/text/display.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { clientFor, define, defineRead, type JsonFlag } from '../options.ts';
import { show, table } from '../output.ts';
import { recordText } from './records.ts';

function groupTable(groups: GroupSummary[]): string {
  const rows = groups.map(({ name, priority, stack, nodes, unknown, admit, match }) => [
    name,
    priority,
    stack,
    unknown ? `${nodes} (${unknown} not known)` : nodes,
    admit && (admit.role ?? 'without a role'),
    shorten(yamlValue(match), 80),
  ]);
  return table(['NAME', 'PRIORITY', 'STACK', 'NODES', 'ADMITS', 'MATCH'], rows);
}

/** The members are comments, so that all of it is YAML. */
function groupText({
  members: { nodes, admitted, unknown = [], facts_seen_at },
  ...group
}: GroupView & { members: GroupMembers }): string {
  const listing = (heading: string, names: string[]): string[] => [
    `# ${heading}`,
    ...nameRows(names).map((row) => `#   ${row}`),
  ];
  return [
    recordText(group),
    ...listing(`It matches ${counted(nodes.length, 'node')}.`, nodes),
    ...(admitted.length > 0
      ? listing(`It matches ${counted(admitted.length, 'host')} admitted in the last day.`, admitted)
      : []),
    ...(facts_seen_at ? [`# These match by their last known facts, the oldest from ${ageText(facts_seen_at)}.`] : []),
    ...(unknown.length > 0
      ? listing(`It may match ${counted(unknown.length, 'host')} whose facts are not known.`, unknown)
      : []),
  ].join('\n');
}

export function addGroupCommands(program: Command): void {
  const group = define(program, 'group', 'List and show groups. An apply changes them');

  defineRead(group, 'list', 'List groups, with their sizes', 'encapi group list').action(async (flags: JsonFlag) =>
    show(flags, await clientFor().groups.list(), groupTable),
  );

  defineRead(group, 'get <name>', 'Show a group and its members', 'encapi group get sydney').action(
    async (name: string, flags: JsonFlag) => {
      const client = clientFor();
      show(flags, { ...(await client.groups.get(name)), members: await client.groupMembers(name) }, groupText);
    },
  );
}
