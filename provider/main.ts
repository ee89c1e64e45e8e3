import { setFlagsFromString } from 'node:v8';
import { messageOf } from '../core/errors/message.ts';
import { servePlugin } from './plugin/server.ts';
import { provider } from './service.ts';

// The process lives for seconds. With inlining, compiling takes half as much processor time as all of its work.
setFlagsFromString('--no-turbo-inlining');

servePlugin(provider()).catch((error) => {
  console.error(`encapi: ${messageOf(error)}`);
  process.exit(1);
});
