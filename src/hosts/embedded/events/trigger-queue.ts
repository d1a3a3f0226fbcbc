import type { Stored } from '../../../codec/sealer.ts';
import { messageOf } from '../../../core/failure.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { PartialMatch, Trigger, TriggeredStart } from '../../../dsl/events/trigger.ts';
import type { Agenda, GroupRow, TriggerRow } from '../../../store/rows.ts';
import { eventsDropped, filterFailed } from '../../events/log-lines.ts';
import { Backoff } from '../../shared/backoff.ts';
import type { Runtime } from '../running/runtime.ts';
import { eventPlace } from '../storage/records.ts';
import type { BackgroundWork } from './background-task.ts';

const TRIGGERS_AT_ONCE = 100;

/** How long a schedule waits for a record that cannot be read although the codec works, before it goes on without. */
const WAIT_FOR_RECORD = 3000;
const FIRST_RETRY_AFTER = 10_000;
const LONGEST_RETRY_AFTER = 600_000;

/** A correlation group, as a batch of events has changed it. */
interface CorrelationGroup {
  /** As they were read. */
  rows: GroupRow[];
  /** The keys of the rows that could not be read, which stay as they are. */
  unreadable: string[];
  partialMatches: PartialMatch[];
}

/**
 * Feeds the events that wait for one workflow's `schedule.on` to its trigger, in order. A record that cannot be read is
 * passed over and never deleted, since its key may come back, or another process may have it.
 */
export class TriggerQueue implements BackgroundWork {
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

  isDue({ triggered }: Agenda): boolean {
    return triggered.has(this.name);
  }

  async step(): Promise<boolean> {
    if (this.runtime.time.now() >= this.cursor.retryAt) this.cursor = { after: 0, retryAt: Infinity };
    const rows = await this.runtime.store.triggers(this.name, this.cursor.after, TRIGGERS_AT_ONCE);
    if (rows.length > 0) await this.consume(rows);
    else this.unreadableSince = undefined;
    return rows.length > 0;
  }

  private async consume(rows: TriggerRow[]): Promise<void> {
    const { name, trigger } = this;
    const { log, time } = this.runtime;
    const groups = new Map<string, CorrelationGroup>();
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
      const { partialMatches, start, dropReason } = trigger.add(name, group.partialMatches, event, at);
      groups.set(hash, { ...group, partialMatches });
      if (start) starts.push(start);
      if (dropReason) log(eventsDropped(name, dropReason));
    }
    if (consumed.length > 0 && !(await this.commit(consumed, groups, starts))) return;
    if (lastPassedOver === undefined) return;
    this.cursor.after = lastPassedOver;
    if (this.cursor.retryAt === Infinity) this.cursor.retryAt = time.now() + this.backoff.fail();
  }

  /** False if another process got there first. The groups that were read may then hold these events already. */
  private async commit(events: number[], groups: Map<string, CorrelationGroup>, starts: TriggeredStart[]) {
    const { store, records, committer, time } = this.runtime;
    const snapshot = { workflow: this.name, events, groups: [...groups].map(([hash, { rows }]) => ({ hash, rows })) };
    if (!(await store.isCurrent(snapshot))) return false;

    await Promise.all(starts.map((start) => this.start(start)));
    const changes = new Map<string, Stored | undefined>();
    for (const [hash, { rows, unreadable, partialMatches }] of groups) {
      for (const { key } of rows) if (!unreadable.includes(key)) changes.set(key, undefined);
      let key = hash;
      for (let spare = 1; unreadable.includes(key); spare++) key = `${hash}/${spare}`;
      if (partialMatches.length > 0) changes.set(key, await records.sealer.seal(partialMatches, this.placeOf(key)));
    }
    const changed = [...changes].map(([key, stored]) => ({ key, stored }));
    return committer.apply({ kind: 'consume-triggers', snapshot, groups: changed, now: time.now() });
  }

  /** A group has one row, and a further one beside each that could not be read. They are joined when they can be. */
  private async readGroup(hash: string): Promise<CorrelationGroup> {
    const group: CorrelationGroup = {
      rows: await this.runtime.store.correlationGroup(this.name, hash),
      unreadable: [],
      partialMatches: [],
    };
    for (const { key, stored } of group.rows) {
      const partialMatches = await this.open<PartialMatch[]>(stored, this.placeOf(key));
      if (partialMatches) group.partialMatches.push(...partialMatches);
      else group.unreadable.push(key);
    }
    return group;
  }

  private placeOf(key: string): string {
    return `the events that wait to start ${this.name}, group ${key}`;
  }

  /** Undefined for a record to pass over. It throws while the failure may be brief, so that events keep their order. */
  private async open<Value>(stored: Stored, place: string): Promise<Value | undefined> {
    const { records, log } = this.runtime;
    try {
      const value = await records.sealer.open<Value>(stored, place);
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

  private async checkCodec(): Promise<void> {
    try {
      await this.runtime.records.sealer.check();
    } catch (error) {
      this.unreadableSince = undefined;
      throw error;
    }
  }
}
