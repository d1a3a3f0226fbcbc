import type { Sealer, Stored } from '../../../codec/sealer.ts';
import { identityOf } from '../../../core/inbox.ts';
import { keyOf } from '../../../core/keys.ts';
import { EVENTS_KEPT_FOR, type Route, type Selector } from '../../../core/route.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { Database } from './database.ts';

const EVENTS_IN_A_SWEEP = 500;
const IN_LIST = 'IN (SELECT value FROM json_each(?))';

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
      isKnown: db.prepare('SELECT 1 FROM events WHERE identity = ? AND at > ?'),
      add: db.prepare(
        'INSERT INTO events (identity, at, last_run, event) VALUES (?, ?, (SELECT coalesce(max(key), 0) FROM runs), ?)',
      ),
      keep: db.prepare('INSERT OR IGNORE INTO kept_events VALUES (?, ?)'),
      deliver: db.prepare(
        `INSERT INTO commands (run, event) SELECT DISTINCT run, ? FROM subscriptions WHERE route ${IN_LIST}`,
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
        WHERE route ${IN_LIST} AND last_run >= @run AND at > @since
          AND NOT EXISTS (SELECT 1 FROM taken_events WHERE event = events.id AND run = @run)
        ORDER BY id`,
      ),
      taken: db.prepare('INSERT OR IGNORE INTO taken_events VALUES (?, ?)'),
      spent: db
        .prepare<[number], number>(
          `SELECT id FROM events WHERE at <= ?
            AND NOT EXISTS (SELECT 1 FROM commands WHERE event = events.id)
            AND NOT EXISTS (SELECT 1 FROM triggers WHERE event = events.id)
          LIMIT ${EVENTS_IN_A_SWEEP}`,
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

  /** Stores an event and puts it among the commands of the runs on its routes. Gives its number, unless it is a duplicate. */
  add({ identity, stored }: SealedEvent, routes: Route[], now: number): number | undefined {
    const { isKnown, add, keep, deliver, wake } = this.statements;
    if (isKnown.get(identity, now - EVENTS_KEPT_FOR)) return undefined;
    const id = Number(add.run(identity, now, stored).lastInsertRowid);
    for (const { key, selector } of routes) if (selector.correlated) keep.run(key, id);
    if (routes.length > 0 && deliver.run(id, keysOf(routes)).changes > 0) wake.run(id);
    return id;
  }

  recipients(event: number, limit: number): string[] {
    return this.statements.recipients.all(event, limit);
  }

  /** Sets the routes of one `listen`, and says whether events were waiting for it. */
  subscribe(run: number, listen: string, routes: Route[], now: number): boolean {
    const { subscribe, unsubscribe, catchUp } = this.statements;
    unsubscribe.run(run, listen, keysOf(routes));
    const added = routes.filter(({ key }) => subscribe.run(key, run, listen).changes > 0);
    this.addSelectors(added.map(({ selector }) => selector));
    const correlated = added.filter(({ selector }) => selector.correlated);
    return correlated.length > 0 && catchUp.run(keysOf(correlated), { run, since: now - EVENTS_KEPT_FOR }).changes > 0;
  }

  unsubscribeAllBut(run: number, listens: string[]): void {
    this.statements.unsubscribeOthers.run(run, JSON.stringify(listens));
  }

  markTaken(event: number, run: number): void {
    this.statements.taken.run(event, run);
  }

  /** Some of the events that are past their time and on their way to nobody. */
  spent(now: number): number[] {
    return this.statements.spent.all(now - EVENTS_KEPT_FOR);
  }

  remove(events: number[]): void {
    for (const statement of this.statements.remove) statement.run(JSON.stringify(events));
  }
}

const keysOf = (routes: Route[]) => JSON.stringify(routes.map(({ key }) => key));
