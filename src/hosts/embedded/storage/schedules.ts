import type { Stored } from '../../../codec/sealer.ts';
import type { EventRoute } from '../../../core/route.ts';
import { nextTime, type Timing } from '../../../dsl/events/timing.ts';
import type { ScheduleSource } from '../../events/schedule-source.ts';
import type { Database } from './database.ts';
import type { SealedEvent } from './events.ts';

export interface ScheduleRow {
  timing: Timing;
  /** Absent once the schedule has stopped. It is stored as a member of `timing`. */
  source?: ScheduleSource;
  /** For `cron` and `every`. */
  nextAt: number | null;
  /** How many runs `after` has started. */
  passes: number;
}

export type TriggerRow = SealedEvent & { id: number; at: number };

/** The key is the hash of a correlation group, or that hash, a slash and a number. */
export type GroupRow = { key: string; stored: Stored };

/** How far each workflow's schedule has got. Every change names the state that it follows, so it is made once. */
export class Schedules {
  private readonly statements;

  constructor(db: Database) {
    this.statements = {
      byWorkflow: db.prepare<[string], Pick<ScheduleRow, 'nextAt' | 'passes'> & { timing: string }>(
        'SELECT timing, next_at AS nextAt, passes FROM schedules WHERE workflow = ?',
      ),
      names: db.prepare<[], string>('SELECT workflow FROM schedules').pluck(),
      set: db.prepare(
        `INSERT INTO schedules VALUES (?, ?, ?, 0)
        ON CONFLICT DO UPDATE SET timing = excluded.timing, next_at = excluded.next_at`,
      ),
      advance: db.prepare('UPDATE schedules SET next_at = ? WHERE workflow = ? AND next_at = ?'),
      pass: db.prepare('UPDATE schedules SET passes = passes + 1 WHERE workflow = ? AND passes = ?'),
      clearRoutes: db.prepare('DELETE FROM schedule_routes WHERE workflow = ?'),
      addRoute: db.prepare('INSERT OR IGNORE INTO schedule_routes VALUES (?, ?)'),
      onRoute: db.prepare<[string], string>('SELECT workflow FROM schedule_routes WHERE route = ?').pluck(),
      trigger: db.prepare('INSERT OR IGNORE INTO triggers VALUES (?, ?)'),
      triggers: db.prepare<[string, number, number], TriggerRow>(
        `SELECT id, at, identity, events.event AS stored FROM triggers CROSS JOIN events ON id = triggers.event
        WHERE workflow = ? AND triggers.event > ? ORDER BY triggers.event LIMIT ?`,
      ),
      isWaiting: db.prepare('SELECT 1 FROM triggers WHERE workflow = ? AND event = ?'),
      consume: db.prepare('DELETE FROM triggers WHERE workflow = ? AND event = ?'),
      // 0 is the character after the slash.
      gathered: db.prepare<[{ workflow: string; hash: string }], GroupRow>(
        `SELECT key, gathered AS stored FROM gatherings
        WHERE workflow = @workflow AND key >= @hash AND key < @hash || '0' ORDER BY key`,
      ),
      gather: db.prepare('INSERT OR REPLACE INTO gatherings VALUES (?, ?, ?, ?)'),
      forget: db.prepare('DELETE FROM gatherings WHERE workflow = ? AND key = ?'),
      isStale: db.prepare(
        `SELECT 1 FROM gatherings WHERE at <= @by
        UNION ALL SELECT 1 FROM events WHERE at <= @by AND id IN (SELECT event FROM triggers) LIMIT 1`,
      ),
      expire: ['gatherings WHERE at <= ?', 'triggers WHERE event IN (SELECT id FROM events WHERE at <= ?)'].map(
        (rows) => db.prepare(`DELETE FROM ${rows}`),
      ),
    };
  }

  get(workflow: string): ScheduleRow | undefined {
    const row = this.statements.byWorkflow.get(workflow);
    if (!row) return undefined;
    const { source, ...timing } = JSON.parse(row.timing) as Timing & Pick<ScheduleRow, 'source'>;
    return { ...row, timing, source };
  }

  names(): string[] {
    return this.statements.names.all();
  }

  /** Times that are the same as before go on from where they were. New ones count from `now`. */
  set(workflow: string, timing: Timing, routes: EventRoute[], now: number, source?: ScheduleSource): void {
    const before = this.get(workflow);
    const isSame = before && before.timing.cron === timing.cron && before.timing.every === timing.every;
    this.statements.set.run(
      workflow,
      JSON.stringify({ ...timing, source }),
      isSame ? before.nextAt : nextTime(timing, now),
    );
    this.statements.clearRoutes.run(workflow);
    for (const { key } of routes) this.statements.addRoute.run(key, workflow);
  }

  advance(workflow: string, from: number, to: number | null): boolean {
    return this.statements.advance.run(to, workflow, from).changes > 0;
  }

  addPass(workflow: string, before: number): void {
    this.statements.pass.run(workflow, before);
  }

  /** The workflows whose `on` may want an event that takes these routes. */
  workflowsOn(routes: EventRoute[]): Set<string> {
    return new Set(routes.flatMap(({ key }) => this.statements.onRoute.all(key)));
  }

  trigger(workflow: string, event: number): void {
    this.statements.trigger.run(workflow, event);
  }

  triggers(workflow: string, after: number, limit: number): TriggerRow[] {
    return this.statements.triggers.all(workflow, after, limit);
  }

  isWaiting(workflow: string, event: number): boolean {
    return this.statements.isWaiting.get(workflow, event) !== undefined;
  }

  consume(workflow: string, event: number): void {
    this.statements.consume.run(workflow, event);
  }

  gathered(workflow: string, hash: string): GroupRow[] {
    return this.statements.gathered.all({ workflow, hash });
  }

  gather(workflow: string, group: string, gathered: Stored | undefined, now: number): void {
    if (gathered === undefined) this.statements.forget.run(workflow, group);
    else this.statements.gather.run(workflow, group, now, gathered);
  }

  hasExpired(by: number): boolean {
    return this.statements.isStale.get({ by }) !== undefined;
  }

  expire(by: number): void {
    for (const statement of this.statements.expire) statement.run(by);
  }
}
