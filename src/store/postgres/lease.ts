import { randomUUID } from 'node:crypto';
import { change, type Sql, sql } from '../sql/query.ts';
import type { Session } from '../store.ts';
import type { OwnConnection } from './own-connection.ts';

/** A lease is renewed this often in its length, so that one or two failed renewals do not end it. */
export const RENEWALS_IN_A_LEASE = 5;
/** This process gives up sooner than the others may take over, in case its clock runs slower than the server's. */
const TRUSTED_SHARE = 0.9;
const RETRY_AFTER = 100;

interface Moment {
  monotonic: number;
  wall: number;
}

const thisMoment = (): Moment => ({ monotonic: performance.now(), wall: Date.now() });

/**
 * This process as an owner of runs. It is one for as long as it renews its row in `owners` in time. Once it has not, the
 * session is over for good, and the process joins again under a new id.
 */
export class Lease implements Session {
  readonly owner = randomUUID();
  readonly marker = undefined;
  /** When the last renewal that succeeded was sent. The server's lease began no sooner. */
  private renewedAt = thisMoment();
  private renewal: NodeJS.Timeout | undefined;
  private expiry: NodeJS.Timeout | undefined;
  private isOver = false;

  constructor(
    private readonly connection: OwnConnection,
    private readonly length: number,
    private readonly onEnd: (lease: Lease) => void,
  ) {}

  /** The monotonic clock stops while a machine is suspended, and the wall clock can be set back, so both are asked. */
  get isLive(): boolean {
    const { monotonic, wall } = this.renewedAt;
    return !this.isOver && Math.max(performance.now() - monotonic, Date.now() - wall) < this.length * TRUSTED_SHARE;
  }

  async begin(): Promise<void> {
    const sentAt = thisMoment();
    await this.connection.run(
      () => change`INSERT INTO owners VALUES (${this.owner}, ${this.until}) ON CONFLICT DO NOTHING`,
    );
    this.renewed(sentAt);
  }

  /** Stops renewing, and tells nobody. */
  stop(): void {
    this.isOver = true;
    clearTimeout(this.renewal);
    clearInterval(this.expiry);
  }

  end(): void {
    if (this.isOver) return;
    this.stop();
    this.onEnd(this);
  }

  private get until(): Sql {
    return sql`clock_timestamp() + ${this.length} * interval '1 millisecond'`;
  }

  private renewed(sentAt: Moment): void {
    this.renewedAt = sentAt;
    this.renewIn(this.length / RENEWALS_IN_A_LEASE);
    this.expiry ??= setInterval(() => this.isLive || this.end(), RETRY_AFTER);
  }

  private renewIn(delay: number): void {
    this.renewal = setTimeout(() => void this.renew(), delay);
  }

  private async renew(): Promise<void> {
    if (!this.isLive) return this.end();
    const sentAt = thisMoment();
    const renewing = () => change`UPDATE owners SET lease_until = ${this.until} WHERE id = ${this.owner}`;
    const rows = await this.connection.run(renewing).catch(() => undefined);
    // Once the lease has been seen to lapse, attempts were held back, so a late answer must not bring it back to life.
    if (rows === 0 || !this.isLive) this.end();
    else if (rows === undefined) this.renewIn(RETRY_AFTER);
    else this.renewed(sentAt);
  }
}
