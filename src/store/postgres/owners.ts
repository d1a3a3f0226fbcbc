import { removeOwner } from '../sql/owners.ts';
import { all, exists } from '../sql/query.ts';
import type { Session } from '../store.ts';
import type { PostgresDatabase } from './database.ts';
import { removeIfDead, removeSurvivor } from './deaths.ts';
import { Lease, RENEWALS_IN_A_LEASE } from './lease.ts';
import type { OwnConnection } from './own-connection.ts';

/** A smaller difference between this machine's clock and the server's is not worth a jump in the time of runs. */
const TOLERATED_SKEW = 500;

interface OwnerRow {
  id: string | null;
  isDead: boolean;
  serverTime: number;
}

/** This process as an owner of runs, and its view of the other owners and of the server's clock. */
export class PostgresOwners {
  private lease: Lease | undefined;
  private joining: Promise<Lease> | undefined;
  private onSessionEnd: (() => void) | undefined;
  private living: string[] = [];
  /** The ids under which this process lost a lease to an outage, and that the database may still hold as dead. */
  private readonly cutOff = new Set<string>();
  private nextReapAt = 0;
  private skew = 0;

  constructor(
    private readonly database: PostgresDatabase,
    private readonly connection: OwnConnection,
    /** Runs have been freed. */
    private readonly onReaped: () => void,
  ) {}

  get session(): Session | undefined {
    return this.lease;
  }

  /** How far the server's clock is ahead of this machine's. */
  get clockSkew(): number {
    return this.skew;
  }

  watchSession(onEnd: () => void): void {
    this.onSessionEnd = onEnd;
  }

  join(): Promise<Session> {
    if (this.lease?.isLive === false) this.lease.end();
    return (this.joining ??= this.beginLease());
  }

  /** The server has refused a commit of this owner. */
  fence(owner: string | undefined): void {
    if (this.lease && this.lease.owner === owner) this.lease.end();
  }

  isAlive(owner: string): Promise<boolean> {
    return this.database.read(
      () => exists`SELECT 1 FROM owners WHERE id = ${owner} AND lease_until > clock_timestamp()`,
    );
  }

  /** It asks the server only as often as a lease is renewed, however often it is called. */
  async reap(): Promise<boolean> {
    if (performance.now() < this.nextReapAt) return false;
    this.nextReapAt = performance.now() + this.database.settings.lease / RENEWALS_IN_A_LEASE;
    const before = this.living;
    const sentAt = Date.now();
    const rows = await this.connection.run(
      () => all<OwnerRow>`SELECT id, lease_until < moment AS "isDead", extract(epoch FROM moment) * 1000 AS "serverTime"
        FROM (SELECT clock_timestamp() AS moment) AS clock LEFT JOIN owners ON true`,
    );
    this.followClock(rows[0]!.serverTime, sentAt, Date.now());
    await this.removeCutOff();
    for (const { id, isDead } of rows) if (id !== null && isDead) await this.removeIfDead(id);
    this.living = rows.flatMap(({ id, isDead }) => (id === null || isDead || id === this.lease?.owner ? [] : id));
    return before.some((owner) => !this.living.includes(owner));
  }

  /** Stops being an owner, and frees this process's runs. Gives whether it was an owner. */
  async leave(): Promise<boolean> {
    const lease = await this.joining?.catch(() => undefined);
    lease?.stop();
    if (lease) await this.database.write(() => removeOwner(lease.owner, this.now()));
    await this.removeCutOff();
    return lease !== undefined;
  }

  private async beginLease(): Promise<Lease> {
    const lease = new Lease(this.connection, this.database.settings.lease, () => {
      this.lease = this.joining = undefined;
      if (lease.wasCutOff) this.cutOff.add(lease.owner);
      this.onSessionEnd?.();
    });
    try {
      await lease.begin();
    } catch (error) {
      this.joining = undefined;
      throw error;
    }
    return (this.lease = lease);
  }

  private async removeIfDead(owner: string): Promise<void> {
    await this.database.write(() => removeIfDead(owner, this.now()));
    this.onReaped();
  }

  /** An outage must not pass for a death, which would have workflow code watched and count against steps. */
  private async removeCutOff(): Promise<void> {
    for (const owner of this.cutOff) {
      await this.database.write(() => removeSurvivor(owner, this.now()));
      this.cutOff.delete(owner);
      this.onReaped();
    }
  }

  private now(): number {
    return Date.now() + this.skew;
  }

  /** The server read its clock between the two local times, so the skew is known only to lie in a range. */
  private followClock(serverTime: number, sentAt: number, answeredAt: number): void {
    const [least, most] = [serverTime - answeredAt, serverTime - sentAt];
    if (this.skew < least - TOLERATED_SKEW) this.skew = Math.round(least);
    else if (this.skew > most + TOLERATED_SKEW) this.skew = Math.round(most);
  }
}
