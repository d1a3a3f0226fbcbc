// A TCP relay on loopback that can fail as a network does, for tests and the soak.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** Relays to a port of this machine. */
export async function startRelay(port) {
  const sockets = new Set();
  let isSilent = false;
  let losesAnswerTo;
  let stallsWithin;

  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ port, host: '127.0.0.1', noDelay: true });
    const cut = () => [client, upstream].forEach((socket) => (socket.destroy(), sockets.delete(socket)));
    let losesAnswer = false;
    for (const socket of [client, upstream]) {
      sockets.add(socket.on('error', cut).on('close', cut));
      if (isSilent) socket.pause();
    }
    client.on('data', (bytes) => {
      if (stallsWithin?.(bytes.toString('latin1'))) {
        upstream.write(bytes.subarray(0, bytes.length / 2));
        return setSilent(true);
      }
      losesAnswer ||= losesAnswerTo?.(bytes.toString('latin1')) ?? false;
      upstream.write(bytes);
    });
    upstream.on('data', (bytes) => (losesAnswer ? cut() : client.write(bytes)));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const cut = () => sockets.forEach((socket) => socket.destroy());
  function setSilent(silent) {
    isSilent = silent;
    for (const socket of sockets) socket[silent ? 'pause' : 'resume']();
  }
  return {
    port: server.address().port,
    /** Drops every connection. */
    cut,
    /** While it is silent, connections stay open and nothing gets through. What was sent meanwhile arrives afterwards. */
    setSilent,
    /** Half of a request for which `isChosen` gives true arrives, and then the relay is silent. */
    stallWithin: (isChosen) => void (stallsWithin = isChosen),
    /** A request for which `isChosen` gives true arrives, and its connection is dropped when the answer comes. */
    loseAnswers: (isChosen) => void (losesAnswerTo = isChosen),
    close: () => (cut(), once(server.close(), 'close')),
  };
}

/** Whether these bytes from a client of PostgreSQL end one of Unwind's commits. */
export const endsCommit = (request) => /commit_batches\(|COMMIT\0/.test(request);
