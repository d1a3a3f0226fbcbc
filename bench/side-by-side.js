import { fork } from 'node:child_process';
import { once } from 'node:events';
import { json } from 'node:stream/consumers';

const FIRST_PORT = Number(process.env.BENCH_PORT ?? 17100);

/** Starts a peer. It works until it has warmed up, and from then on only in its turn. */
async function startPeer(url, { flags, node }, env) {
  const child = fork(url, flags, { env, execPath: node, stdio: ['ignore', 'pipe', 'inherit', 'ipc'] });
  const printed = json(child.stdout);
  const result = Promise.all([printed, once(child, 'exit')]).then(([figures]) => figures);
  /** Whether it wants another turn. */
  const isIdle = () => Promise.race([once(child, 'message').then(() => true), result.then(() => false)]);
  await isIdle();
  return { result, takeTurn: () => (child.send('go'), isIdle()) };
}

/**
 * Measures each `{ script, flags, node }`, and compares it with the first. They take short turns, so that the machine's
 * changes of speed fall on all alike. `settings` are defaults for the harness's variables.
 */
export async function sideBySide(base, commands, settings) {
  const peers = [];
  for (const command of commands) {
    const env = { ...settings, ...process.env, BENCH_PORT: FIRST_PORT + 10 * peers.length };
    peers.push(await startPeer(new URL(command.script, base), command, env));
  }
  const line = [...peers];
  for (const peer of line) if (await peer.takeTurn()) line.push(peer);

  const results = await Promise.all(peers.map(({ result }) => result));
  const [first] = results;
  return results.map((result) => {
    const shares = result.byTurn.map((rate, turn) => rate / first.byTurn[turn]);
    return {
      ...result,
      share: result.sagasPerSecond / first.sagasPerSecond,
      spread: `${Math.min(...shares).toFixed(2)} to ${Math.max(...shares).toFixed(2)}`,
      latencyRatio: result.p50Ms / first.p50Ms,
      otherCores: Math.max(...result.otherCores),
    };
  });
}
