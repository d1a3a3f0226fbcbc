import { change, type Query } from '../sql/query.ts';
import { Unreachable } from '../store.ts';
import type { PostgresDatabase } from './database.ts';
import type { OwnConnection } from './own-connection.ts';

const CHECK_EVERY = 500;
/** A short lease does not make a busy process or server count as silent. */
const SHORTEST_PATIENCE = 5000;

/**
 * The server's timeouts do not cover a client that falls silent halfway through sending a statement or reading its rows.
 * Such a client would keep the schema's lock until TCP gave up, which takes hours.
 */
const endSilentLockHolders = ({ lock }: PostgresDatabase, patience: number): Query<number> => change`
  SELECT pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname = current_database() AND wait_event_type = 'Client'
    AND state_change < clock_timestamp() - ${patience} * interval '1 millisecond'
    AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND (classid::bigint << 32 | objid::bigint) = ${`${lock}`})
    AND pid IN (SELECT unnest(pg_blocking_pids(pid)) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)`;

/** Ends the waits that a silent network causes: for another process's lock, and for the server while the store closes. */
export class Watchdog {
  private readonly timer = setInterval(() => this.check(), CHECK_EVERY).unref();
  private readonly patience: number;
  private closingSince = Infinity;
  private isAsking = false;

  constructor(
    private readonly database: PostgresDatabase,
    private readonly connection: OwnConnection,
  ) {
    this.patience = Math.max(database.settings.lease, SHORTEST_PATIENCE);
  }

  beginClosing(): void {
    this.closingSince = Math.min(this.closingSince, performance.now());
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private check(): void {
    const { database, patience } = this;
    const { waits, settings } = database;
    if (Math.min(waits.longest, performance.now() - this.closingSince) > patience) {
      const reason = `no answer came within ${patience / 1000} s, and the engine is closing`;
      waits.failAll(new Unreachable(`the database ${settings.name} cannot be used: ${reason}`, {}));
    }
    if (this.isAsking || waits.longest < CHECK_EVERY) return;
    this.isAsking = true;
    // The call that is waiting reports any fault of the database.
    void this.connection
      .run(() => endSilentLockHolders(database, patience))
      .catch(() => {})
      .finally(() => (this.isAsking = false));
  }
}
