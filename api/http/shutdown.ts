import type { Socket } from 'node:net';
import type { App } from './route-config.ts';

const SWEEP_MS = 100;
/** Time for a client that has just connected to send its request. */
const SILENT_CONNECTION_MS = 1000;

/** Call it before listening. The function that it returns closes the app once the requests in flight have their replies. */
export function prepareShutdown(app: App): () => Promise<void> {
  const sockets = new Set<Socket>();
  const track = (socket: Socket): unknown => sockets.add(socket.on('close', () => sockets.delete(socket)));
  // Under HTTPS, only the second socket of a connection leaves the handshake out of the bytes that it has read.
  app.server.on('connection', track).on('secureConnection', track);
  return async () => {
    // Node closes only the connections that are idle at the start, and would wait for the others to time out.
    const sweep = setInterval(() => app.server.closeIdleConnections(), SWEEP_MS);
    // Browsers open spare connections and send nothing on them. Node counts those as busy.
    const dropSilent = setTimeout(() => {
      for (const socket of sockets) if (socket.bytesRead === 0) socket.destroy();
    }, SILENT_CONNECTION_MS);
    await app.close().finally(() => {
      clearInterval(sweep);
      clearTimeout(dropSilent);
    });
  };
}
