import type { PoolClient } from 'pg';
import { EngineError } from '../../core/engine-error.ts';
import { change, type Query, value } from '../sql/query.ts';
import { Unreachable } from '../store.ts';
import type { PostgresDatabase } from './database.ts';

/**
 * The one connection that a store keeps out of its pool. It renews the lease, which must not wait behind the
 * application's work, and it carries hints between processes. A hint only saves waiting for the next poll.
 */
export class OwnConnection {
  private connecting: Promise<PoolClient> | undefined;
  private last: Promise<unknown> = Promise.resolve();
  private listening = false;
  private isClosed = false;
  private readonly channel: string;

  constructor(
    private readonly database: PostgresDatabase,
    /** Tells this store's hints from those of others. */
    private readonly writer: string,
    private readonly timeout: number,
    private readonly onHint: () => void,
  ) {
    this.channel = hintChannel(database);
  }

  /** False while there is no connection, and behind a pooler. */
  get isListening(): boolean {
    return this.listening;
  }

  /** Runs a query that can safely be repeated, after those that came before it. */
  run<Result>(query: () => Query<Result>): Promise<Result> {
    const once = () => this.runOnce(query());
    // The connection may have died since its last use.
    const running = this.last
      .then(once)
      .catch((error: unknown) => (error instanceof Unreachable ? once() : Promise.reject(error)));
    this.last = running.catch(() => {});
    return running;
  }

  async sendHint(): Promise<void> {
    await this.run(() => change`SELECT pg_notify(${this.channel}, ${this.writer})`).catch(() => {});
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await this.last;
    await this.drop();
  }

  private async runOnce<Result>(query: Query<Result>): Promise<Result> {
    if (this.isClosed) throw new EngineError('unavailable', 'the engine is closed');
    try {
      return await this.database.run(await (this.connecting ??= this.connect()), query, this.timeout);
    } catch (error) {
      await this.drop();
      throw error;
    }
  }

  /** The connection is closed, and not given back, so that no other user of the pool inherits its LISTEN. */
  private async drop(): Promise<void> {
    const { connecting } = this;
    this.connecting = undefined;
    this.listening = false;
    const client = await connecting?.catch(() => undefined);
    if (client) this.database.release(client, true);
  }

  private async connect(): Promise<PoolClient> {
    const { database, timeout } = this;
    const client = await database.connect();
    try {
      // A pooler makes up the process id that it gives a client. A LISTEN would stay behind on its shared connection.
      const pid = await database.run(client, value<number>`SELECT pg_backend_pid()`, timeout);
      if (pid !== (client as { processID?: number }).processID) return client;
      client.on('notification', ({ payload }) => payload !== this.writer && this.onHint());
      client.once('end', () => (this.listening = false));
      await database.query(client, `LISTEN ${this.channel}`, undefined, timeout);
    } catch (error) {
      database.release(client, true);
      throw error;
    }
    this.listening = true;
    // Hints may have been missed while there was no connection.
    this.onHint();
    return client;
  }
}

export const hintChannel = ({ lock }: PostgresDatabase): string => `unwind_${BigInt.asUintN(64, lock).toString(16)}`;
