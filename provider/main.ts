import { messageOf } from '../core/errors/message.ts';
import { servePlugin } from './plugin/server.ts';
import { providerCalls } from './service.ts';

servePlugin(providerCalls()).catch((error) => {
  console.error(`encapi: ${messageOf(error)}`);
  process.exit(1);
});
