import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { onTestFinished } from 'vitest';

const STEP_COMMIT = 'CLOSE unwind_guard; COMMIT';

/**
 * A proxy to the test's PostgreSQL that interferes with the next COMMIT of a step:
 * - `lost`: the connection is cut, and the server never gets the COMMIT.
 * - `unacknowledged`: the server commits, and the connection is cut in place of its reply.
 * - `unanswered`: the server commits, and the client waits for ever.
 * - `delayed`: the client's side is cut, and the server gets the COMMIT when the test calls `deliver`.
 */
export async function commitProxy(address) {
  const target = new URL(address);
  const sockets = new Set();
  let armed;
  const listener = createServer((client) => {
    const server = connect(Number(target.port), target.hostname);
    const cut = () => (client.destroy(), server.destroy());
    for (const socket of [client, server]) sockets.add(socket.on('error', () => {}).on('close', cut));
    let onReply = (data) => client.write(data);
    server.on('data', (data) => onReply(data));
    client.on('data', (data) => {
      if (!armed || !data.includes(STEP_COMMIT)) return void server.write(data);
      const { how, resolve } = armed;
      armed = undefined;
      if (how === 'lost') return (cut(), resolve());
      if (how === 'delayed') {
        client.off('close', cut).destroy();
        return resolve({ deliver: () => server.write(data) });
      }
      onReply = () => (how === 'unacknowledged' && cut(), resolve());
      server.write(data);
    });
  });
  await once(listener.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => (listener.close(), sockets.forEach((socket) => socket.destroy())));
  return {
    address: Object.assign(new URL(address), { port: listener.address().port }).href,
    /** Resolves when it has happened. */
    atNextCommit: (how) => new Promise((resolve) => (armed = { how, resolve })),
  };
}
