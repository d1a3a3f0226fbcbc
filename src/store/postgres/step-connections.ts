import type { StepCall, StepTransaction } from '../transactions.ts';
import type { PostgresDatabase } from './database.ts';
import { PostgresStepTransaction } from './step-transaction.ts';

/** Gives transactional steps their connections, in turn. They get under half of the pool, so the engine can always commit. */
export class StepConnections {
  private free: number;
  private readonly waiting = new Set<() => void>();

  constructor(private readonly database: PostgresDatabase) {
    // One connection is kept for the lease.
    this.free = Math.max(1, Math.floor((database.pool.options.max - 1) / 2));
  }

  async begin(call: StepCall, longestIdle: number, signal: AbortSignal): Promise<StepTransaction> {
    await this.take(signal);
    const connection = await this.database.connect().catch((error: unknown) => {
      this.giveBack();
      throw error;
    });
    const transaction = new PostgresStepTransaction(this.database, connection, call, () => this.giveBack());
    try {
      await transaction.begin(longestIdle);
      return transaction;
    } catch (error) {
      transaction.abort();
      throw error;
    }
  }

  private async take(signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    if (this.free > 0) return void this.free--;
    await new Promise<void>((resolve, reject) => {
      this.waiting.add(resolve);
      signal.addEventListener('abort', () => (this.waiting.delete(resolve), reject(signal.reason as Error)));
    });
  }

  private giveBack(): void {
    const [next] = this.waiting;
    if (!next) return void this.free++;
    this.waiting.delete(next);
    next();
  }
}
