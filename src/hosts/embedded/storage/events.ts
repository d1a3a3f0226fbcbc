import type { Sealer, Stored } from '../../../codec/sealer.ts';
import { identityOf } from '../../../core/inbox.ts';
import { keyOf } from '../../../core/keys.ts';
import { EVENTS_KEPT_FOR, type EventRoute, type Selector } from '../../../core/route.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { Database } from './database.ts';

export const EVENTS_IN_A_SWEEP = 500;
const IN_LIST = 'IN (SELECT value FROM json_each(?))';
const IS_ON_ITS_WAY = `(EXISTS (SELECT 1 FROM commands WHERE event = events.id)
  OR EXISTS (SELECT 1 FROM triggers WHERE event = events.id))`;

/** Each delivery of an event has a row, and a run that has taken one has had them all. */
const hasHad = (run: string, identity: string) =>
  `EXISTS (SELECT 1 FROM events AS copy CROSS JOIN taken_events ON taken_events.event = copy.id
    WHERE copy.identity = ${identity} AND taken_events.run = ${run})`;

/**
 * A run of a workflow file may come to a `listen` for it, if only after a redrive. One that a schedule starts counts as
 * having begun with its event, which the tables do not show.
 */
const MAY_BE_EARLY = `at > @since AND EXISTS (SELECT 1 FROM kept_events WHERE event = events.id) AND (
  EXISTS (SELECT 1 FROM triggers WHERE event < events.id) OR EXISTS (
    SELECT 1 FROM runs WHERE status NOT IN ('completed', 'cancelled')
      AND definition IS NOT NULL AND (key <= last_run OR workflow IN (SELECT workflow FROM schedule_routes))
      AND NOT ${hasHad('runs.key', 'events.identity')}))`;

export const eventPlace = (identity: string): string => `the event ${identity}`;

export interface SealedEvent {
  /** A hash of its source and id. */
  identity: string;
  stored: Stored;
}

/** Published events, and who listens for them. Nothing here reads more rows than there are matches. */
export class Events {
  private readonly statements;

  constructor(
    db: Database,
    private readonly sealer: Sealer,
  ) {
    this.statements = {
      addSelector: db.prepare('INSERT OR IGNORE INTO selectors VALUES (?, ?)'),
      selectors: db.prepare<[string], string>("SELECT selector FROM selectors WHERE type IN (?, '')").pluck(),
      add: db.prepare(
        'INSERT INTO events (identity, at, last_run, event) VALUES (?, ?, (SELECT coalesce(max(key), 0) FROM runs), ?)',
      ),
      keep: db.prepare('INSERT OR IGNORE INTO kept_events VALUES (?, ?)'),
      deliver: db.prepare(
        `INSERT INTO commands (run, event) SELECT DISTINCT run, @id FROM subscriptions
        WHERE route ${IN_LIST} AND NOT ${hasHad('subscriptions.run', '@identity')}`,
      ),
      wake: db.prepare(
        'UPDATE runs SET wake_at = 0 WHERE key IN (SELECT run FROM commands WHERE event = ?) AND +owner IS NULL',
      ),
      recipients: db
        .prepare<[number, number], string>(
          'SELECT runs.id FROM commands CROSS JOIN runs ON key = run WHERE event = ? LIMIT ?',
        )
        .pluck(),
      subscribe: db.prepare('INSERT OR IGNORE INTO subscriptions VALUES (?, ?, ?)'),
      unsubscribe: db.prepare(`DELETE FROM subscriptions WHERE run = ? AND listen = ? AND route NOT ${IN_LIST}`),
      unsubscribeOthers: db.prepare(`DELETE FROM subscriptions WHERE run = ? AND listen NOT ${IN_LIST}`),
      catchUp: db.prepare(
        `INSERT INTO commands (run, event)
        SELECT DISTINCT @run, id FROM kept_events CROSS JOIN events ON id = kept_events.event
        WHERE route ${IN_LIST} AND (last_run >= @run OR at >= @triggeredAt) AND at > @since
          AND NOT ${hasHad('@run', 'events.identity')}
        ORDER BY id`,
      ),
      taken: db.prepare('INSERT OR IGNORE INTO taken_events VALUES (?, ?)'),
      untaken: db.prepare(
        `DELETE FROM taken_events WHERE run = ? AND event IN (SELECT id FROM events WHERE identity ${IN_LIST})`,
      ),
      next: db
        .prepare<[number], number>(`SELECT id FROM events WHERE id > ? ORDER BY id LIMIT ${EVENTS_IN_A_SWEEP}`)
        .pluck(),
      needless: db
        .prepare<[string, object], number>(
          `SELECT id FROM events WHERE id ${IN_LIST} AND NOT ${IS_ON_ITS_WAY} AND NOT (${MAY_BE_EARLY})`,
        )
        .pluck(),
      spent: db
        .prepare<[number], number>(
          `SELECT id FROM events WHERE at <= ? AND NOT ${IS_ON_ITS_WAY} LIMIT ${EVENTS_IN_A_SWEEP}`,
        )
        .pluck(),
      remove: ['kept_events WHERE event', 'taken_events WHERE event', 'events WHERE id'].map((rows) =>
        db.prepare(`DELETE FROM ${rows} ${IN_LIST}`),
      ),
    };
  }

  addSelectors(selectors: readonly Selector[]): void {
    for (const selector of selectors) this.statements.addSelector.run(selector.type, JSON.stringify(selector));
  }

  selectorsFor(type: string): Selector[] {
    return this.statements.selectors.all(type).map((text) => JSON.parse(text) as Selector);
  }

  async seal(event: RunEvent): Promise<SealedEvent> {
    const identity = keyOf(identityOf(event));
    return { identity, stored: await this.sealer.seal(event, eventPlace(identity)) };
  }

  /** Stores an event and puts it among the commands of the runs on its routes that have not had it. Gives its number. */
  add({ identity, stored }: SealedEvent, routes: EventRoute[], now: number): number {
    const { add, keep, deliver, wake } = this.statements;
    const id = Number(add.run(identity, now, stored).lastInsertRowid);
    for (const { key, selector } of routes) if (selector.correlated) keep.run(key, id);
    if (routes.length > 0 && deliver.run(keysOf(routes), { id, identity }).changes > 0) wake.run(id);
    return id;
  }

  recipients(event: number, limit: number): string[] {
    return this.statements.recipients.all(event, limit);
  }

  /** Sets the routes of one `listen`, and says whether events were waiting for it. */
  subscribe(run: number, listen: string, routes: EventRoute[], now: number, triggeredAt?: number): boolean {
    const { subscribe, unsubscribe, catchUp } = this.statements;
    unsubscribe.run(run, listen, keysOf(routes));
    const added = routes.filter(({ key }) => subscribe.run(key, run, listen).changes > 0);
    this.addSelectors(added.map(({ selector }) => selector));
    const correlated = added.filter(({ selector }) => selector.correlated);
    const early = { run, since: now - EVENTS_KEPT_FOR, triggeredAt: triggeredAt ?? null };
    return correlated.length > 0 && catchUp.run(keysOf(correlated), early).changes > 0;
  }

  unsubscribeAllBut(run: number, listens: string[]): void {
    this.statements.unsubscribeOthers.run(run, JSON.stringify(listens));
  }

  markTaken(event: number, run: number): void {
    this.statements.taken.run(event, run);
  }

  /** For events that a `listen` queued and never got to. */
  markUntaken(identities: string[], run: number): void {
    this.statements.untaken.run(run, JSON.stringify(identities.map(keyOf)));
  }

  /** The numbers of the next few events. */
  after(event: number): number[] {
    return this.statements.next.all(event);
  }

  /** Those of `events` that no run or schedule can still take, however new they are. */
  needless(events: number[], now: number): number[] {
    return this.statements.needless.all(JSON.stringify(events), { since: now - EVENTS_KEPT_FOR });
  }

  /** Some of the events that are past their time and on their way to nobody. */
  spent(now: number): number[] {
    return this.statements.spent.all(now - EVENTS_KEPT_FOR);
  }

  remove(events: number[]): void {
    for (const statement of this.statements.remove) statement.run(JSON.stringify(events));
  }
}

const keysOf = (routes: EventRoute[]) => JSON.stringify(routes.map(({ key }) => key));
