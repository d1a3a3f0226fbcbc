import type { Socket } from 'node:net';

/** 101 is not an interim response: it switches the connection to another protocol. */
const INTERIM = /^HTTP\/1\.\d 1(?!01)\d\d/;
const STATUS_LENGTH = 'HTTP/1.1 100'.length;
const LONGEST_INTERIM = 16_384;

/**
 * Removes 1xx responses from what a socket receives. RFC 9110 requires a client to accept unsolicited ones, but undici
 * drops the connection on a 100. Returns a function to call whenever a request is written.
 */
export function skipInterimReplies(socket: Socket): () => void {
  const push = socket.push.bind(socket);
  let expectsStatus = false;
  let held: Buffer | undefined;

  socket.push = (chunk: Buffer | null) => {
    if (!expectsStatus || chunk === null) return push(chunk);
    held = held ? Buffer.concat([held, chunk]) : chunk;
    while (held.length >= STATUS_LENGTH) {
      if (!INTERIM.test(held.toString('latin1', 0, STATUS_LENGTH))) {
        const reply = held;
        [held, expectsStatus] = [undefined, false];
        return push(reply);
      }
      const end = /\r?\n\r?\n/.exec(held.toString('latin1', 0, LONGEST_INTERIM));
      if (!end) {
        if (held.length >= LONGEST_INTERIM) socket.destroy(new Error('an interim reply is too long'));
        break;
      }
      held = held.subarray(end.index + end[0].length);
    }
    return true;
  };
  return () => void (expectsStatus = true);
}
