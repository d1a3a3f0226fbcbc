import type { EventRoute } from '../../../core/route.ts';
import type { RunEvent } from '../../../core/state.ts';
import type { PartialMatch } from '../../../dsl/events/trigger.ts';

// Events and schedules are served by workflows of Unwind's own. Each takes one signal, which starts it if need be.

/** Has the listeners and the recent events of the routes that share their values. */
export const ROUTER = 'unwind.route';
/** Holds one run's events until the sink has them. */
export const OUTBOX = 'unwind.outbox';
/** A workflow's `schedule.on`. */
export const TRIGGER = 'unwind.on';
/** A workflow's `schedule.after`. */
export const REPEATER = 'unwind.after';

export const EVENT_WORKFLOWS = [ROUTER, OUTBOX, TRIGGER, REPEATER] as const;
export const MESSAGE = 'unwind.letter';

export const DEFAULT_TASK_QUEUE = 'unwind';

/** Workflow ids are unique in a namespace, and several of its task queues may have one schedule. */
export const idInQueue = (taskQueue: string, id: string): string => `${taskQueue}:${id}`;

/** What the ids of the runs that the clock starts begin with. */
export const scheduledName = (taskQueue: string, workflow: string): string =>
  taskQueue === DEFAULT_TASK_QUEUE ? workflow : idInQueue(taskQueue, workflow);

export interface Published {
  event: RunEvent;
  at: number;
}

/** Which published events one `listen` wants from now on. */
export interface Subscription {
  run: string;
  listen: string;
  /** An event on a route counts if it was published after `since`. */
  routes: { key: string; since: number }[];
  /** What the run has taken lately, and need not be sent again. */
  taken: string[];
  /** When the `listen` asked for these routes. */
  at?: number;
}

export type Routed = Published & { routes: { key: string; keptUntil: number }[] };

export type EventToTrigger = Published & { workflow: string };

export interface Messages {
  [ROUTER]: Subscription | Routed;
  [OUTBOX]: RunEvent[];
  /** `handedOver` has the identities of events that went on to a successor while this one could not run. */
  [TRIGGER]: EventToTrigger | { handedOver: string[] };
  [REPEATER]: { workflow: string; after: number | null };
}

/** A subscription as its run gives it. `dropped` are the keys that it had before. */
export type Listening = Omit<Subscription, 'routes'> & {
  routes: (EventRoute & { since: number })[];
  dropped: string[];
};

/** The keepers of some groups of gatherings, by name, and the time of the latest event in them. */
export type StoredGroups = { kept: string[]; at: number };

/** A letter was not sent, since this workflow had no room for it. The errand is to be repeated after `awaitRoom`. */
export type Unsent = { workflowId: string; bytes: number };

/** The errands that may give `Unsent`. */
export const SENDING_ACTIVITIES = ['listen', 'emit', 'announce'];

export interface EventActivities {
  listen(listening: Listening): Promise<Unsent | void>;
  /** `name` is the same for a retry of this errand, and differs when the run emits the event again. */
  emit(run: string, published: Published, name: string): Promise<Unsent | void>;
  announce(run: string, events: RunEvent[]): Promise<Unsent | void>;
  /** Fails until there is room. */
  awaitRoom(unsent: Unsent): Promise<void>;
  /** Those of the runs that have no room for an event of this size. */
  fullRuns(runs: string[], bytes: number, isRetry: boolean): Promise<string[]>;
  /** Whether the event is done with. If not, the sink refused it. */
  post(event: RunEvent): Promise<boolean>;
  /** This and the next give false on a worker that lacks the workflow. */
  groupOf(letter: EventToTrigger): Promise<string | null | false>;
  /** Starts a run if the event completes a gathering, and gives those that are left. */
  gather(
    letter: EventToTrigger,
    gatherings: PartialMatch[] | StoredGroups,
    group: string,
  ): Promise<PartialMatch[] | StoredGroups | false>;
}
