import pg from 'pg';
import { expect, onTestFinished, test } from 'vitest';
import { startRelay } from '../../../scripts/relay.js';
import { usePostgres } from '../../support/postgres.ts';
import { saga, sagaReplies } from '../contract/shared.ts';

const server = usePostgres();

test("a process that is cut off halfway through a statement stops no other, and closes on the application's pool", async () => {
  const relay = await startRelay(server.port);
  const db = server.newAddress({ lease: '5s' });
  const { open, start } = await server.setUp({ db, workflows: saga(), replies: sagaReplies() });
  const pool = new pg.Pool({ connectionString: server.url.replace(`:${server.port}/`, `:${relay.port}/`) });
  const schema = new URL(db).searchParams.get('schema');
  const cutOff = await open({ db: { pool: pool.on('error', () => {}), schema, lease: '5s' }, workflows: [] });
  onTestFinished(relay.close);

  const data = 'x'.repeat(5000);
  const stalled = new Promise((resolve) => relay.stallWithin((request) => request.includes(data) && (resolve(), true)));
  const publishing = cutOff.publish({ type: 'large', data }).catch((error) => error);
  await stalled;

  const closing = cutOff.close({ grace: 0 });
  expect(await (await start()).result()).toBe('track-1');
  await closing;
  expect(await publishing).toMatchObject({ code: 'unavailable' });
});
