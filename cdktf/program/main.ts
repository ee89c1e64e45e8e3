import { json } from 'node:stream/consumers';
import { ApiError, failureText } from '../../client/api-error.ts';
import { DATA_SOURCES, PROVISIONERS } from './actions.ts';

// The program that tofu runs. The build bundles it into one file, which is copied into every stack.

async function run(action: string): Promise<string> {
  const [dataSource, provisioner] = [DATA_SOURCES[action], PROVISIONERS[action]];
  if (dataSource)
    return JSON.stringify(await dataSource((await json(process.stdin)) as Record<string, string>, process.env));
  if (provisioner) return provisioner(process.env.ENCAPI_STACK ?? '', process.env);
  throw new Error(`unknown action ${action}; this program is run by tofu`);
}

run(process.argv[2] ?? '').then(console.log, (error) => {
  const hint =
    error instanceof ApiError && error.status === 401 ? ['Set ENCAPI_WRITE_TOKEN in the environment of tofu.'] : [];
  console.error(`encapi: ${[failureText(error), ...hint].join('\n')}`);
  process.exitCode = 1;
});
