import { queryOnce } from '../api/store/cluster-admin.ts';
import { withHistory } from './long-history.ts';
import { download, timeWrite } from './probes.ts';
import { certname, medians, type Replica, type Rig, seconds } from './rig.ts';

const ROUNDS = 9;

async function timePage({ url, env }: Replica, path: string, isSignedIn = false): Promise<number> {
  const headers = isSignedIn ? { token: env.ENCAPI_WRITE_TOKEN ?? '' } : undefined;
  return 1000 * (await seconds(() => download(url + path, { headers })));
}

const BY_NAME = '/ui/nodes?name=99&page=2';
const SEARCHES = {
  '*9': 'which every node has from its role',
  'generation=1': 'which every node has itself',
  'rack=r5': 'which a hundredth of the nodes have',
  A7919: 'which one node has',
  'rack=r*': 'which every node has itself',
  'asset=A*': 'which every node has with a value of its own',
};

async function searches(rig: Rig, large: Replica): Promise<void> {
  for (const [param, who] of Object.entries(SEARCHES)) {
    const times = await medians(5, async () => ({
      byName: await timePage(large, BY_NAME),
      byParameter: await timePage(large, `/ui/nodes?${new URLSearchParams({ param })}`),
    }));
    rig.ratio(
      `A search for \`${param}\`, ${who}, among 100,000, against one by name`,
      times.byParameter,
      times.byName,
      'ms',
      3,
    );
  }
}

/** An edit cannot be taken out of the history, so the two sides do not alternate. */
async function massEdit(rig: Rig, large: Replica): Promise<void> {
  const views = async (): Promise<Record<'first' | 'later', number>> => ({
    first: await timePage(large, '/ui'),
    ...(await medians(ROUNDS, async () => ({ later: await timePage(large, '/ui') }))),
  });
  await timeWrite(large, 0, { edited: true });
  const before = await views();
  await queryOnce(large.databaseUrl, `update nodes set params = params || '{"edited": 1}'`);
  await rig.settle();
  const after = await views();
  rig.ratio('The overview after one psql edit of 100,000 nodes, against before', after.later, before.later, 'ms', 2);
  rig.ratio(
    'Its first view after that edit, against the first after an edit of one node',
    after.first,
    before.first,
    'ms',
    2,
  );
}

export async function consolePages(rig: Rig): Promise<void> {
  const middle = await rig.seeded(10_000);
  const large = await rig.seeded(100_000);
  await rig.settle();
  for (const [title, path] of [
    ["The console's overview", '/ui'],
    ['A search by name', BY_NAME],
  ] as const) {
    const pages = await medians(ROUNDS, async () => ({
      middle: await timePage(middle, path),
      large: await timePage(large, path),
    }));
    rig.ratio(`${title} at 100,000 nodes, against 10,000`, pages.large, pages.middle, 'ms');
  }
  await searches(rig, large);
  await massEdit(rig, large);
}

/** The first pages show more to someone who is signed in, and the last are only for them. */
const PAGES_WITH_HISTORY = [`/nodes/${certname(5)}`, '/nodes/vm1-5', '/roles/roles::infra::service5', '/groups/rack5'];
const OTHER_PAGES = [
  '',
  '/cutover',
  '/nodes?name=99',
  '/nodes?name=vm',
  '/deleted/node',
  '/roles',
  '/groups',
  '/stacks',
  '/stacks/default',
  '/edits',
  '/gates/1',
  '/gates/1/changes',
];
const SIGNED_IN_PAGES = ['/changesets', '/changesets/1'];

export async function history(rig: Rig): Promise<void> {
  const short = await withHistory(rig, 10_000);
  const long = await withHistory(rig, 1_000_000);
  await rig.settle();
  const against = 'with a million rows of history, against 10,000';
  rig.ratio(`A replica's first overview ${against}`, await timePage(long, '/ui'), await timePage(short, '/ui'), 'ms');
  for (const [isSignedIn, pages] of [
    [false, [...OTHER_PAGES, ...PAGES_WITH_HISTORY]],
    [true, ['', ...PAGES_WITH_HISTORY, ...SIGNED_IN_PAGES]],
  ] as const) {
    for (const page of pages) {
      // Each view follows a write, so that none is served from what the one before has kept.
      const view = async (replica: Replica, round: number): Promise<number> => {
        await timeWrite(replica, 2000, { round, page });
        return timePage(replica, `/ui${page}`, isSignedIn);
      };
      const times = await medians(5, async (round) => ({
        short: await view(short, round),
        long: await view(long, round),
      }));
      rig.ratio(`\`/ui${page}\`${isSignedIn ? ', signed in,' : ''} ${against}`, times.long, times.short, 'ms', 2);
    }
  }
}
