import { setTimeout as sleep } from 'node:timers/promises';
import { startPostgres } from '../../scripts/postgres.js';
import { endsCommit, startRelay } from '../../scripts/relay.js';

/** Milliseconds. It is short, so that the soak need not wait long for each takeover. */
export const LEASE = 2000;

/** A server that each process reaches through a relay of its own, and the faults of both. */
export async function startFaultyPostgres(processes, chance) {
  const server = await startPostgres();
  const relays = await Promise.all(Array.from({ length: processes }, () => startRelay(server.port)));
  const counts = { cuts: 0, partitions: 0, restarts: 0, lostAcknowledgements: 0 };
  let commits = 0;
  for (const relay of relays)
    relay.loseAnswers(
      (request) => endsCommit(request) && chance('commit', commits++) < 0.01 && ++counts.lostAcknowledgements > 0,
    );

  async function partition(relay, milliseconds) {
    relay.setSilent(true);
    await sleep(milliseconds);
    relay.setSilent(false);
    counts.partitions++;
  }

  const db = `${server.url}?lease=${LEASE}ms`;
  return {
    db,
    addresses: relays.map(({ port }) => db.replace(`:${server.port}/`, `:${port}/`)),
    counts,
    /** Each fault comes in the first rounds, so that a short soak has them all. */
    async disturb(round) {
      const relay = relays[Math.floor(chance(round, 'relay') * processes)];
      relay.cut();
      counts.cuts++;
      if (round % 10 === 1) await partition(relay, (0.5 + chance(round, 'silence') * 1.5) * LEASE);
      if (round % 10 !== 2) return;
      await server.restart({ crash: round % 20 === 2, whileDown: () => sleep(chance(round, 'down') * 1.5 * LEASE) });
      counts.restarts++;
    },
    stop: () => Promise.all([...relays.map((relay) => relay.close()), server.stop()]),
  };
}
