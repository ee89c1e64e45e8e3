import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { atEnd } from './lifetime.ts';

function socketPath(databaseUrl) {
  const { searchParams, port } = new URL(databaseUrl);
  return `${searchParams.get('host')}/.s.PGSQL.${port}`;
}

/** A loopback proxy in front of a test's own Postgres, with the faults of a network. */
export async function proxyTo(databaseUrl) {
  let target = socketPath(databaseUrl);
  let mode = 'open';
  const sockets = new Set();
  const track = (socket) => sockets.add(socket.on('error', () => {}).on('close', () => sockets.delete(socket)));
  const server = createServer((client) => {
    track(client);
    if (mode === 'cut') client.destroy();
    if (mode !== 'open') return;
    const upstream = connect(target);
    track(upstream);
    client.setNoDelay().pipe(upstream).pipe(client);
    upstream.on('error', () => client.destroy());
    client.on('close', () => upstream.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const cut = () => {
    mode = 'cut';
    for (const socket of sockets) socket.destroy();
  };
  atEnd(() => {
    cut();
    server.close();
  });
  return {
    url: `postgres://encapi@127.0.0.1:${server.address().port}${new URL(databaseUrl).pathname}`,
    cut,
    /** Connections stay up and carry nothing, for good: those that exist now are half-open from here on. */
    stall: () => {
      mode = 'stalled';
      for (const socket of sockets) socket.unpipe().pause();
    },
    reopen: (next = databaseUrl) => {
      [mode, target] = ['open', socketPath(next)];
    },
  };
}
