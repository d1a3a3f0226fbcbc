import { randomUUID } from 'node:crypto';
import type { StoredMark } from '../rows.ts';
import { change, Sql, sql } from '../sql/query.ts';
import type { Session, StoredMarker } from '../store.ts';
import { markerOf } from './deaths.ts';
import type { OwnConnection } from './own-connection.ts';
import { MAKE_DURABLE } from './schema.ts';

/** A lease is renewed this often in its length, so that one or two failed renewals do not end it. */
export const RENEWALS_IN_A_LEASE = 5;
/** This process gives up sooner than the others may take over, in case its clock runs slower than the server's. */
const TRUSTED_SHARE = 0.9;
const RETRY_AFTER = 100;
/** A process that ran no timer for this share of its lease was hung or paused. */
const STALLED_SHARE = 0.5;

/** A renewal that a crash of the server lost would leave this process trusting a lease that others see as over. */
const DURABLY = new Sql([`RETURNING (SELECT ${MAKE_DURABLE})`], []);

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
  readonly storedMarker: StoredMarker = { write: (mark) => this.writeMark(mark) };
  private mark: StoredMark | undefined;
  /** When the last renewal that succeeded was sent. The server's lease began no sooner. */
  private renewedAt = thisMoment();
  private renewal: NodeJS.Timeout | undefined;
  private expiry: NodeJS.Timeout | undefined;
  private checkedAt = performance.now();
  private hasStalled = false;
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

  /** Whether the lease ended although this process kept running, which means that the database was out of reach. */
  get wasCutOff(): boolean {
    return this.isOver && !this.hasStalled;
  }

  async begin(): Promise<void> {
    const sentAt = thisMoment();
    await this.connection.run(
      () => change`INSERT INTO owners VALUES (${this.owner}, ${this.until}) ON CONFLICT DO NOTHING ${DURABLY}`,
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
    this.noteStall();
    this.stop();
    this.onEnd(this);
  }

  private get until(): Sql {
    return sql`clock_timestamp() + ${this.length} * interval '1 millisecond'`;
  }

  private renewed(sentAt: Moment): void {
    this.renewedAt = sentAt;
    this.checkedAt = performance.now();
    this.hasStalled = false;
    this.renewIn(this.length / RENEWALS_IN_A_LEASE);
    this.expiry ??= setInterval(() => (this.isLive ? this.noteStall() : this.end()), RETRY_AFTER);
  }

  private noteStall(): void {
    const now = performance.now();
    this.hasStalled ||= now - this.checkedAt > this.length * STALLED_SHARE;
    this.checkedAt = now;
  }

  /** It does not wait for the disk, since a crash of the server is no workflow's doing. */
  private async writeMark(mark: StoredMark | undefined): Promise<void> {
    // Code that outlasts the lease is as harmful as code that never ends, so its mark stays.
    if (!this.isLive) return;
    this.mark = mark;
    const writing = () => change`UPDATE owners SET marker = ${markerOf(mark)}
      WHERE id = ${this.owner} AND set_config('synchronous_commit', 'off', true) = 'off'`;
    // If this fails, the next renewal writes the mark.
    await this.connection.run(writing).catch(() => {});
  }

  private renewIn(delay: number): void {
    this.renewal = setTimeout(() => void this.renew(), delay);
  }

  private async renew(): Promise<void> {
    if (!this.isLive) return this.end();
    const sentAt = thisMoment();
    const renewing = () =>
      change`UPDATE owners SET lease_until = ${this.until}, marker = ${markerOf(this.mark)} WHERE id = ${this.owner} ${DURABLY}`;
    const rows = await this.connection.run(renewing).catch(() => undefined);
    // Once the lease has been seen to lapse, attempts were held back, so a late answer must not bring it back to life.
    if (rows === 0 || !this.isLive) this.end();
    else if (rows === undefined) this.renewIn(RETRY_AFTER);
    else this.renewed(sentAt);
  }
}
