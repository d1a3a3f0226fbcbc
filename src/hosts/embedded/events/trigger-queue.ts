import type { Stored } from '../../../codec/sealer.ts';
import { messageOf } from '../../../core/failure.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { PartialMatch, TriggeredStart, Trigger } from '../../../dsl/events/trigger.ts';
import { eventsDropped, filterFailed } from '../../events/log-lines.ts';
import { Backoff } from '../../shared/backoff.ts';
import type { Runtime } from '../running/runtime.ts';
import { eventPlace } from '../storage/events.ts';
import type { GroupRow, TriggerRow } from '../storage/schedules.ts';

const TRIGGERS_AT_ONCE = 100;

/** How long a schedule waits for a record that cannot be read although the codec works, before it goes on without. */
const WAIT_FOR_RECORD = 3000;
const FIRST_RETRY_AFTER = 10_000;
const LONGEST_RETRY_AFTER = 600_000;

/** A correlation group, as a batch of events has changed it. */
interface Group {
  /** As they were read. */
  rows: GroupRow[];
  /** The keys of the rows that could not be read, which stay as they are. */
  unreadable: string[];
  gatherings: PartialMatch[];
}

const isSameRow = (one: GroupRow, other: GroupRow | undefined) =>
  one.key === other?.key && Buffer.from(one.stored).equals(Buffer.from(other.stored));

/**
 * Feeds the events that wait for one workflow's `schedule.on` to its trigger, in order. A record that cannot be read is
 * passed over and never deleted, since its key may come back, or another process may have it.
 */
export class TriggerQueue {
  /** The places of the records that were passed over. */
  private readonly passedOver = new Set<string>();
  /** The last event that was passed over, and when to go back to the first. */
  private cursor = { after: 0, retryAt: Infinity };
  private readonly backoff = new Backoff(FIRST_RETRY_AFTER, LONGEST_RETRY_AFTER);
  private unreadableSince: number | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly name: string,
    private readonly trigger: Trigger,
    private readonly start: (start: TriggeredStart) => Promise<void>,
  ) {}

  next(): Promise<void> | undefined {
    if (this.runtime.time.now() >= this.cursor.retryAt) this.cursor = { after: 0, retryAt: Infinity };
    const rows = this.runtime.store.schedules.triggers(this.name, this.cursor.after, TRIGGERS_AT_ONCE);
    if (rows.length > 0) return this.consume(rows);
    return (this.unreadableSince = undefined);
  }

  private async consume(rows: TriggerRow[]): Promise<void> {
    const { name, trigger } = this;
    const { log, time } = this.runtime;
    const groups = new Map<string, Group>();
    const consumed = [];
    const starts = [];
    let lastPassedOver;
    for (const { id, identity, stored, at } of rows) {
      const event = await this.open<RunEvent>(stored, eventPlace(identity));
      if (!event) {
        lastPassedOver = id;
        continue;
      }
      consumed.push(id);
      const hash = trigger.groupOf(event, at);
      if (hash === null) log(filterFailed(undefined, `the schedule of ${name}`, event));
      if (!hash) continue;
      const group = groups.get(hash) ?? (await this.readGroup(hash));
      const { partialMatches: gatherings, start, dropReason: trouble } = trigger.add(name, group.gatherings, event, at);
      groups.set(hash, { ...group, gatherings });
      if (start) starts.push(start);
      if (trouble) log(eventsDropped(name, trouble));
    }
    if (consumed.length > 0 && !(await this.commit(consumed, groups, starts))) return;
    if (lastPassedOver === undefined) return;
    this.cursor.after = lastPassedOver;
    if (this.cursor.retryAt === Infinity) this.cursor.retryAt = time.now() + this.backoff.fail();
  }

  /** False if another process got there first. The groups that were read may then hold these events already. */
  private async commit(events: number[], groups: Map<string, Group>, starts: TriggeredStart[]) {
    const { store, committer, time } = this.runtime;
    const { schedules, sealer } = store;
    const { name } = this;
    const isStillMine = () =>
      events.every((event) => schedules.isWaiting(name, event)) &&
      [...groups].every(([hash, { rows }]) => {
        const now = schedules.gathered(name, hash);
        return now.length === rows.length && now.every((row, index) => isSameRow(row, rows[index]));
      });
    if (!isStillMine()) return false;

    await Promise.all(starts.map((start) => this.start(start)));
    const changes = new Map<string, Stored | undefined>();
    for (const [hash, { rows, unreadable, gatherings }] of groups) {
      for (const { key } of rows) if (!unreadable.includes(key)) changes.set(key, undefined);
      let key = hash;
      for (let spare = 1; unreadable.includes(key); spare++) key = `${hash}/${spare}`;
      if (gatherings.length > 0) changes.set(key, await sealer.seal(gatherings, this.placeOf(key)));
    }
    let isCommitted = false;
    await committer.write(() => {
      if (!(isCommitted = isStillMine())) return;
      for (const event of events) schedules.consume(name, event);
      for (const [key, stored] of changes) schedules.gather(name, key, stored, time.now());
    });
    return isCommitted;
  }

  /** A group has one row, and a further one beside each that could not be read. They are joined when they can be. */
  private async readGroup(hash: string): Promise<Group> {
    const group: Group = {
      rows: this.runtime.store.schedules.gathered(this.name, hash),
      unreadable: [],
      gatherings: [],
    };
    for (const { key, stored } of group.rows) {
      const gatherings = await this.open<PartialMatch[]>(stored, this.placeOf(key));
      if (gatherings) group.gatherings.push(...gatherings);
      else group.unreadable.push(key);
    }
    return group;
  }

  private placeOf(key: string): string {
    return `the events that wait to start ${this.name}, group ${key}`;
  }

  /** Undefined for a record to pass over. It throws while the failure may be brief, so that events keep their order. */
  private async open<Value>(stored: Stored, place: string): Promise<Value | undefined> {
    const { store, log } = this.runtime;
    try {
      const value = await store.sealer.open<Value>(stored, place);
      this.passedOver.delete(place);
      return value;
    } catch (error) {
      await this.checkCodec();
      if (this.passedOver.has(place)) return undefined;
      if (performance.now() - (this.unreadableSince ??= performance.now()) < WAIT_FOR_RECORD) throw error;
      this.passedOver.add(place);
      const message = `${messageOf(error)}. The schedule of ${this.name} goes on without it, and keeps it in case it can be read later`;
      log({ at: new Date().toISOString(), level: 'error', message });
      return undefined;
    }
  }

  /** Throws if the codec cannot read even what it has just written, as when a key service is down. */
  private async checkCodec(): Promise<void> {
    const { sealer } = this.runtime.store;
    const place = 'a test of the codec';
    try {
      await sealer.open(await sealer.seal(null, place), place);
    } catch (error) {
      this.unreadableSince = undefined;
      throw error;
    }
  }
}
