import { type Command, InvalidArgumentError } from 'commander';
import { ApiError } from '../../client/api-error.ts';
import { replacing } from '../../core/codec/put.ts';
import { decodeNode } from '../../core/codec/records.ts';
import type { Enrollment } from '../../core/schemas/access.ts';
import type { NodeFilter, NodeView } from '../../core/schemas/records.ts';
import { hostIn, shortName } from '../../core/text/host-names.ts';
import { own } from '../../core/values/json.ts';
import type { Params } from '../../core/values/value.ts';
import { yamlPair } from '../../core/values/yaml-writer.ts';
import {
  clientFor,
  define,
  defineRead,
  defineWrite,
  duration,
  type JsonFlag,
  parameter,
  repeatable,
  type WriteFlags,
  wholeNumber,
} from '../options.ts';
import { abbreviateParams, show, table, toSeconds, warn } from '../output.ts';
import { addGetAndDelete, recordText } from './records.ts';

const EXAMPLE = 'k8swrk01.main.example.net';

type ListFlags = JsonFlag & Omit<NodeFilter, 'role_prefix' | 'environment'> & { rolePrefix?: string; env?: string };

function nodeTable(nodes: NodeView[]): string {
  const rows = nodes.map((view) => {
    const { certname, role, environment, params } = decodeNode(view);
    const place = view.previous_environment
      ? `${view.environment} (returns to ${view.previous_environment})`
      : environment;
    return [certname, role, place, view.stack, abbreviateParams(params)];
  });
  return table(['CERTNAME', 'ROLE', 'ENVIRONMENT', 'STACK', 'PARAMS'], rows);
}

/** For a list that is not paged, since `--after` needs the order by name. */
function exactFirst(nodes: NodeView[], typed = ''): NodeView[] {
  const host = hostIn(typed);
  const isExact = ({ certname }: NodeView): number => Number([certname, shortName(certname)].includes(host));
  return nodes.toSorted((a, b) => isExact(b) - isExact(a));
}

function extension(text: string, earlier: Record<string, string[]> = {}): Record<string, string[]> {
  const [, name, value = ''] = text.match(/^([\w.]+)=(.*)$/s) ?? [];
  if (!name) throw new InvalidArgumentError('Write it as name=value.');
  return { ...earlier, [name]: [...(own(earlier, name) ?? []), value] };
}

/** Of several allowed values, it requests the first. */
function csrAttributes({ certname, secret, expires_at, extensions = {} }: Enrollment): string {
  const requests = Object.entries(extensions).map(([name, [value = '']]) => `  ${yamlPair(name, value, 'ruby')}`);
  return [
    `# csr_attributes.yaml for ${certname}. It signs once, until ${toSeconds(expires_at)}.`,
    'custom_attributes:',
    `  1.2.840.113549.1.9.7: ${secret}`,
    ...(requests.length > 0 ? ['extension_requests:', ...requests] : []),
  ].join('\n');
}

export function addNodeCommands(program: Command): void {
  const group = define(program, 'node', 'List, show and change single nodes');

  defineRead(
    group,
    'list',
    'List nodes',
    'encapi node list --role roles::infra::etcd::k8s --env production',
    'encapi node list --param rack=b2 --class profiles::ntp',
  )
    .option('--role <role>', 'exactly this role')
    .option('--role-prefix <text>', 'roles that start with this')
    .option('--env <environment>', 'in this environment')
    .option('--stack <name>', 'owned by this stack')
    .option('--name <text>', 'certnames that contain this, or fit it if it has a *')
    .option(
      '--param <name=value>',
      'that get this value, also from a role or group; * stands for any text, and a value alone fits any name (repeatable)',
      repeatable,
    )
    .option('--class <name>', 'that get this class, as their role or in any other way; * stands for any text')
    .option('--group <name>', 'that this group matches')
    .option('--overridden', 'that an override holds in another environment')
    .option('--limit <count>', 'at most this many', wholeNumber(1, 10_000))
    .option('--after <certname>', 'start after this certname')
    .action(async ({ json, rolePrefix, env, ...filter }: ListFlags) => {
      const nodes = await clientFor().nodes.list({ ...filter, role_prefix: rolePrefix, environment: env });
      show({ json }, nodes, (found) => nodeTable(filter.limit ? found : exactFirst(found, filter.name)));
    });

  addGetAndDelete(group, EXAMPLE, (client) => client.nodes);

  defineWrite(
    group,
    'set <certname>',
    'Create or replace a node',
    `encapi node set ${EXAMPLE} --role roles::base --env production --param rack=b2`,
  )
    .requiredOption('--role <role>', 'its role')
    .requiredOption('--env <environment>', 'its environment')
    .option('--param <name=value>', 'a parameter: JSON if it parses, else a string (repeatable)', parameter)
    .option('--not-secret <name>', 'a name whose value only looks like a secret (repeatable)', repeatable)
    .action(
      async (
        certname: string,
        flags: WriteFlags & { role: string; env: string; param?: Params; notSecret?: string[] },
      ) => {
        const body = {
          role: flags.role,
          environment: flags.env,
          not_secret: flags.notSecret,
          ...replacing('params', flags.param),
        };
        const node = await clientFor(flags).nodes.put(certname, body);
        if (node.stack) warn(`stack ${node.stack} owns this node, and its next apply puts back what it declares`);
        show(flags, node, recordText);
      },
    );

  defineWrite(
    group,
    'set-env <certname> <environment>',
    'Move a node to an environment. Applies leave `testing`, and any move with --for, in place',
    `encapi node set-env ${EXAMPLE} testing`,
    `encapi node set-env ${EXAMPLE} development --for 4h --reason "new kernel"`,
  )
    .option('--for <duration>', 'move back after this long; the environment need not exist yet', duration)
    .option('--reason <text>', 'why; plans and the console show it')
    .action(async (certname: string, environment: string, flags: WriteFlags & { for?: string; reason?: string }) => {
      const move = { environment, for: flags.for, reason: flags.reason };
      show(flags, await clientFor(flags).setEnvironment(certname, move), recordText);
    });

  defineWrite(
    group,
    'restore-env <certname>',
    'Return a node from `testing` or from an override',
    `encapi node restore-env ${EXAMPLE}`,
  ).action(async (certname: string, flags: WriteFlags) => {
    const client = clientFor(flags);
    // A testing token may only leave `testing`, and a node can be there without an override.
    const node = await client.endOverride(certname).catch((error) => {
      if (!(error instanceof ApiError && [403, 409].includes(error.status))) throw error;
      const isOfScope = ({ message }: Error): boolean => message.includes('not permitted on this route');
      return client.leaveTesting(certname).catch((second) => Promise.reject(isOfScope(second) ? error : second));
    });
    show(flags, node, recordText);
  });

  defineWrite(
    group,
    'enroll <certname>',
    'Issue a one-time secret with which a host gets its certificate signed',
    `encapi node enroll ${EXAMPLE} --ttl 30m > csr_attributes.yaml`,
  )
    .option('--ttl <duration>', 'how long it holds', duration, '30m')
    .option(
      '--extension <name=value>',
      'a value that the request must have, such as pp_role=web (repeatable)',
      extension,
    )
    .action(async (certname: string, flags: WriteFlags & { ttl: string; extension?: Record<string, string[]> }) =>
      show(flags, await clientFor(flags).enroll(certname, flags.ttl, flags.extension), csrAttributes),
    );
}
