import { expect, onTestFinished, test } from 'vitest';
import { settingsOf } from '../../src/store/postgres/address.ts';
import { connectPostgres, migratePostgres } from '../../src/store/postgres/index.ts';
import { retentionReads } from '../../src/store/sql/event-retention.ts';
import { usePostgres } from '../support/postgres.ts';

const server = usePostgres();
const [RUNS, EVENTS] = [2000, 100];

test('pruning does not read every run for each event', async () => {
  const address = server.newAddress();
  await migratePostgres(address, []);
  await server.query(
    address,
    `INSERT INTO $schema.runs (id, workflow, definition, status, base, started_at, updated_at, attention)
       SELECT n, 'order', 'hash', CASE WHEN n > ${RUNS} / 2 THEN 'waiting' ELSE 'completed' END, 0, 0, 0, 0 FROM generate_series(1, ${RUNS}) AS n;
     INSERT INTO $schema.events (identity, at, last_run, event) SELECT n, 0, n, '' FROM generate_series(1, ${EVENTS}) AS n;
     INSERT INTO $schema.kept_events SELECT identity, id FROM $schema.events;
     ANALYZE`,
  );
  const { database, end } = await connectPostgres(settingsOf(address));
  onTestFinished(end);
  await database.withRetries((client) =>
    database.transaction(client, async () => {
      const { events } = await database.run(client, retentionReads.needlessEvents(0, 0));
      expect(events).toHaveLength(EVENTS);
      const { rows } = await client.query(
        `SELECT seq_tup_read + idx_tup_fetch AS read FROM pg_stat_xact_user_tables WHERE relname = 'runs'`,
      );
      expect(Number(rows[0].read)).toBeLessThan(5 * RUNS);
    }),
  );
});
