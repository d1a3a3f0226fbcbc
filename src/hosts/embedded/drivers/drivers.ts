import type { Json } from '../../../core/json.ts';
import { SmallMap } from '../../../core/small-map.ts';
import type { QueuePlace } from '../../../store/rows.ts';
import type { Operation } from '../../replay/operations.ts';
import { ChildDriver, type OtherRuns } from './child.ts';
import type { DrivenRun, Driver } from './driver.ts';
import { LookupDriver } from './lookup.ts';
import { StepDriver } from './step.ts';
import { TimerDriver } from './timer.ts';

/** A driver for each thing that a run is waiting for, by its id. */
export class Drivers {
  private readonly byId = new SmallMap<string, Driver>();

  constructor(
    private readonly run: DrivenRun,
    private readonly otherRuns: OtherRuns,
  ) {}

  get isEmpty(): boolean {
    return this.byId.size === 0;
  }

  get all(): Iterable<Driver> {
    return this.byId.values();
  }

  /** When the first of them would need an owner. */
  get dueAt(): number {
    let dueAt = Infinity;
    for (const driver of this.all) dueAt = Math.min(dueAt, driver.dueAt);
    return dueAt;
  }

  /** What should bring the run back once it has left memory: a time, or the front of a queue. */
  wakeUp({ keepsPlaces }: { keepsPlaces: boolean }): { dueAt: number; places: QueuePlace[] | undefined } {
    let dueAt = Infinity;
    let earliest: Map<string, QueuePlace> | undefined;
    for (const driver of this.all) {
      const place = keepsPlaces ? driver.place : undefined;
      dueAt = Math.min(dueAt, place ? place.deadline : driver.dueAt);
      if (place && place.since < (earliest?.get(place.queue)?.since ?? Infinity))
        (earliest ??= new Map()).set(place.queue, { queue: place.queue, since: place.since });
    }
    return { dueAt, places: earliest && [...earliest.values()] };
  }

  get(id: string): Driver | undefined {
    return this.byId.get(id);
  }

  /** The earliest first. */
  timersDueBy(time: number): [string, Driver][] {
    const due = [...this.byId.entries()].filter(([, driver]) => driver instanceof TimerDriver && driver.dueAt <= time);
    return due.sort(([, one], [, other]) => one.dueAt - other.dueAt);
  }

  add(operation: Operation, lastHeartbeat?: { progress?: Json }): Driver {
    const { run } = this;
    const { id } = operation.entry;
    let driver: Driver;
    if (operation.kind === 'step') driver = new StepDriver(run, operation, lastHeartbeat);
    else if (operation.kind === 'timer') driver = new TimerDriver(run, id, operation.entry.until);
    else if (operation.kind === 'question') driver = new LookupDriver(run, id, operation.lookup);
    else driver = new ChildDriver(run, this.otherRuns, operation.request, operation.scope);
    this.byId.set(id, driver);
    return driver;
  }

  drop(id: string): void {
    const driver = this.byId.get(id);
    if (!driver) return;
    driver.pause();
    this.byId.delete(id);
    this.run.waitingOnOthers.delete(driver);
  }

  dropAll(): void {
    for (const id of this.byId.keys()) this.drop(id);
  }

  advance(): void {
    for (const driver of this.all) driver.advance();
  }

  pause(): void {
    for (const driver of this.all) driver.pause();
  }
}
