import type { SmallMap, SmallSet } from '../../../core/small-map.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { QueuePlace } from '../../../store/rows.ts';
import type { Input } from '../../journal/entries.ts';
import type { Clock } from '../running/clock.ts';
import type { Journal } from '../running/journal.ts';
import type { Runtime } from '../running/runtime.ts';

/** Brings about one thing that a workflow is waiting for, and hands it the result. */
export interface Driver {
  /** Does whatever is next. Calling it again is harmless. */
  advance(): void;
  /** Stops waiting. What is in flight goes on. */
  pause(): void;
  /** When, by the run's clock, the run would need an owner for this. */
  readonly dueAt: number;
  /** Set while it waits for a dependency. If that place is stored, the run needs no owner before the `deadline`. */
  readonly place?: (QueuePlace & { deadline: number }) | undefined;
  /** How many steps in memory are ahead of it in that queue. */
  readonly positionInQueue?: number | undefined;
}

type WithoutTime<Each> = Each extends Input ? Omit<Each, 'at'> : never;
export type Result = WithoutTime<Extract<Input, { id: string }>>;

/** A run as its drivers see it. */
export interface DrivenRun {
  readonly runtime: Runtime;
  readonly info: RunInfo;
  readonly journal: Journal;
  readonly clock: Clock;
  readonly virtualTime: boolean;
  /** False in a process that only passes commands on, and so may not have the run's steps. */
  readonly executes: boolean;
  /** Whether it is blocked by a bug, or on its way out of this process. */
  readonly isStopping: boolean;
  /** It is no longer this process's. */
  readonly isReleased: boolean;
  /** It was cancelled by force, so a step that this process lacks fails, and does not block the run. */
  readonly isForced: boolean;
  /** Whether attempts may start and timers fire. */
  readonly mayWork: boolean;
  /** Set while the store is searched for events that came before the run began to wait for them. */
  readonly searchForEvents: Promise<void> | undefined;
  /** The drivers that have something in flight, which keeps the run in this process. */
  readonly busy: SmallSet<Driver>;
  /** The drivers that wait for other runs, which keeps virtual time still, each with the queue that it is in. */
  readonly waitingOnOthers: SmallMap<Driver, string | undefined>;
  /** For each dependency, how many of its queues this run is at the front of, with only its clock holding them up. */
  readonly watchedQueues: SmallMap<string, number>;
  /** `also` runs when the result is recorded. */
  deliver(driver: Driver, result: Result, also?: () => void): void;
  /** Runs `action` once the workflow's reaction is recorded, and never if that is dropped. */
  afterReaction(action: () => void): void;
  /** Says that a driver's state has changed with no result to deliver. */
  reconsider(): void;
  /** Blocks the run on an error that is not its own. */
  halt(error: unknown): void;
}
