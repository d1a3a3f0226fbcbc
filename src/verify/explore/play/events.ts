import type { Json, JsonObject } from '../../../core/json.ts';
import type { RunEvent } from '../../../core/state.ts';
import { fitEvent } from './fit-event.ts';
import type { SimulatedRun } from './simulated-run.ts';
import type { World } from './world.ts';

/** A listener that is never satisfied gets this many events. */
const MOST_EVENTS = 20;

/** Sends a run the events that it waits for, unless the schedule has them never come. */
export class Events {
  private readonly sent = new Map<string, number>();
  /** A run drops an event whose id it has seen, even if it had no use for that one. */
  private offered = 0;

  constructor(private readonly world: World) {}

  /** The names of the listeners that an event is on its way to. A handler of signals gets one. */
  dueTo(run: SimulatedRun): string[] {
    const { awaited } = run.execution.run.inbox;
    if (awaited.length === 0) return [];
    const due = awaited.filter(({ name, subscribes }) => this.countFor(run, name) < (subscribes ? 1 : MOST_EVENTS));
    return [...new Set(due.map(({ name }) => name))];
  }

  hasMoreFor(run: SimulatedRun, name: string): boolean {
    return this.countFor(run, name) < MOST_EVENTS;
  }

  count(run: SimulatedRun, name: string): void {
    this.sent.set(`${run.prefix}\n${name}`, this.countFor(run, name) + 1);
  }

  withhold(run: SimulatedRun, name: string, unwanted?: boolean): void {
    this.sent.set(`${run.prefix}\n${name}`, Infinity);
    run.record({ kind: 'silence', task: name, unwanted });
  }

  async send(run: SimulatedRun, name: string): Promise<void> {
    const { world } = this;
    this.count(run, name);
    const { value, isOther, all } = world.sample(name, (contrary) =>
      world.subject.catalogue.eventsFor(run.outline, name, world.case, contrary),
    );
    for (const attributes of this.candidates(run, name, [value, ...all])) {
      const id = `event-${++this.offered}`;
      const event = { specversion: '1.0', id, source: 'explore', ...(attributes as JsonObject) } as unknown as RunEvent;
      const { state } = run;
      const before = world.trace.length;
      run.record({ kind: 'event', event, isOther });
      await run.tell({ t: 'message', message: { kind: 'event', event } });
      if (!state.inbox.includes(event)) return;
      state.inbox = state.inbox.filter((waiting) => waiting !== event);
      world.trace.splice(before, 1);
    }
    this.withhold(run, name, true);
  }

  /** A listener for several events wants each only once, and a filter may want other data than the usual guess. */
  private *candidates(run: SimulatedRun, name: string, usual: Json[]): Generator<Json> {
    yield* this.fitted(run, name, new Set(usual));
    yield* this.fitted(run, name, this.world.subject.catalogue.variedEventsFor(run.outline, name, this.world.case));
  }

  /** Each event as it is, and then made out to this run. */
  private *fitted(run: SimulatedRun, name: string, events: Iterable<Json>): Generator<Json> {
    for (const event of events as Iterable<JsonObject>) {
      yield event;
      const listens = [...(run.execution.run.inbox.listens?.values() ?? [])].filter(({ task }) => task === name);
      for (const wanted of listens.flatMap((listen) => listen.wanted)) {
        const isItsKind = wanted && [undefined, event.type].includes(wanted.attributes.type);
        if (isItsKind) yield fitEvent(event, wanted, run.outline.correlationsOf(name));
      }
    }
  }

  private countFor(run: SimulatedRun, name: string): number {
    return this.sent.get(`${run.prefix}\n${name}`) ?? 0;
  }
}
