import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, expect } from 'vitest';
import { findProgram } from '../../../scripts/programs.js';
import { QUIET, startTemporal } from '../../../scripts/temporal.js';
import { setUp as setUpEngine } from '../../support/engine.ts';
import { eventually } from '../../support/eventually.ts';
import { PROJECT } from '../../support/folder.ts';

// Tests read none of the user's own settings, and leave nothing in their cache.
for (const name of Object.keys(process.env)) if (name.startsWith('TEMPORAL_')) delete process.env[name];
process.env.TEMPORAL_CONFIG_FILE = join(PROJECT, 'test/hosts/temporal/absent.toml');
process.env.XDG_CACHE_HOME = join(PROJECT, '.programs/cache');

export const KEYS = `k1:${Buffer.alloc(32, 7).toString('base64')}`;
export const SAMPLES = join(PROJECT, 'test/hosts/temporal/samples');

/** The server's lists show each change only after a while. */
export { eventually };

/** A server for the tests of one file. `client` is a plain Temporal client, which knows nothing of Unwind. */
export function useTemporal(options) {
  const server = {
    /** As in support/engine.ts, on a task queue of its own. */
    async setUp({ temporal: more, ...given } = {}) {
      const temporal = { address: server.address, taskQueue: randomUUID(), ...more };
      const world = await setUpEngine({ ...given, db: undefined, temporal });
      return Object.assign(world, { temporal, taskQueue: temporal.taskQueue });
    },
    flags: (taskQueue) => ['--temporal', server.address, '--task-queue', taskQueue],
    eventsOf: async (id, runId) => (await server.client.workflow.getHandle(id, runId).fetchHistory()).events,
    /** Runs Temporal's own command. */
    async cli(...args) {
      const env = { ...process.env, ...QUIET };
      const words = [...args, '--address', server.address];
      return (await promisify(execFile)(findProgram('temporal'), words, { env })).stdout;
    },
  };
  beforeAll(async () => {
    Object.assign(server, await startTemporal(options));
    server.client = new Client({ connection: await Connection.connect({ address: server.address }) });
  });
  afterAll(async () => {
    await server.client?.connection.close();
    await server.stop?.();
  });
  return server;
}

/** The attributes of the events of one type, such as `activityTaskFailed`. */
export const attributesOf = (events, type) => events.flatMap((event) => event[`${type}EventAttributes`] ?? []);

/** Replays the history of a run, which may have finished, and expects no mismatch. */
export async function expectReplays(engine, id) {
  const results = [];
  await eventually(async () => {
    for await (const result of engine.replay({ finished: true })) if (result.id === id) results.push(result);
    return results;
  }).not.toEqual([]);
  expect(results.map(({ problem }) => problem)).toEqual([undefined]);
}
