import { Cancelled } from './failure.ts';
import type { JsonObject } from './json.ts';
import type { Route } from './route.ts';
import type { Scope } from './scope.ts';
import { SmallMap } from './small-map.ts';
import type { RunEvent, RunState } from './state.ts';

const REMEMBERED_EVENTS = 1000;

/** Says whether it takes the event. */
type Listener = (event: RunEvent) => boolean;

/** What a listener waits for: the pointer of a `listen`, or a signal's type. One that subscribes never has enough. */
export type Expectation = { name: string; subscribes: boolean; listen?: string };

/** What a filter's own expressions gave when the wait began. */
export type Wanted = { attributes: JsonObject; expected: JsonObject };

/** A `listen` task, from its start to its end, even while it is busy with an event. */
export interface Listen {
  task: string;
  routes: Route[];
  /** For each filter, or null once it takes no more. */
  wanted: readonly (Wanted | null)[];
  /** Changes nothing. */
  wants: Listener;
}

export const identityOf = ({ source, id }: RunEvent): string => JSON.stringify([source, id]);

/** Somebody else's malformed event must not fail every run that listens for its type. */
function leniently(test: Listener, event: RunEvent, onError?: () => void): boolean {
  try {
    return test(event);
  } catch {
    onError?.();
    return false;
  }
}

/**
 * An event that is addressed to the run goes to the first listener that wants it, however much later that comes. One
 * that is published goes to every `listen` that wants it now.
 */
export class Inbox {
  /** By position. */
  listens: Map<string, Listen> | undefined;
  private readonly listeners = new SmallMap<Listener, Expectation>();

  constructor(private readonly state: RunState) {}

  add(event: RunEvent): void {
    if (this.hasSeen(event)) return;
    this.remember(event);
    if (!this.offer(event)) this.state.inbox.push(event);
  }

  /** Hosts deliver only what `takersOf` wants. After a redrive the `listen` may be yet to come, so the event waits. */
  addPublished(event: RunEvent): void {
    const takers = this.takersOf(event);
    if (takers.length === 0) return this.add(event);
    this.remember(event);
    for (const position of takers) {
      const [listener] = [...this.listeners.entries()].find(([, { listen }]) => listen === position) ?? [];
      if (listener) listener(event);
      else this.state.inbox.push([position, event]);
    }
  }

  /** The positions of the `listen` tasks that would take a published event. */
  takersOf(event: RunEvent, onError?: (task: string) => void): string[] {
    if (!this.listens || this.hasSeen(event)) return [];
    const takers = [...this.listens].filter(([, { task, wants }]) => leniently(wants, event, () => onError?.(task)));
    return takers.map(([position]) => position);
  }

  /** Whether a listener took the event. */
  offer(event: RunEvent): boolean {
    for (const listener of this.listeners.keys()) if (listener(event)) return true;
    return false;
  }

  get awaited(): Expectation[] {
    return [...this.listeners.values()];
  }

  open(position: string, listen: Listen): void {
    (this.listens ??= new Map()).set(position, listen);
  }

  /** Drops the published events that the `listen` did not get to. */
  close(position: string): void {
    this.listens?.delete(position);
    this.state.inbox = this.state.inbox.filter((waiting) => !Array.isArray(waiting) || waiting[0] !== position);
  }

  /** Offers `listener` the events that are waiting and those to come, until the returned function is called. */
  subscribe(listener: Listener, name: string): () => void {
    this.state.inbox = this.state.inbox.filter((event) => Array.isArray(event) || !listener(event));
    this.listeners.set(listener, { name, subscribes: true });
    return () => void this.listeners.delete(listener);
  }

  /** The next event that `wanted` accepts. An error that it throws on an addressed event rejects the promise. */
  async take(wanted: Listener, scope: Scope, name: string, listen?: string): Promise<RunEvent> {
    scope.throwIfCancelled();
    const index = this.state.inbox.findIndex((waiting) =>
      Array.isArray(waiting) ? waiting[0] === listen && leniently(wanted, waiting[1]) : wanted(waiting),
    );
    const [found] = index < 0 ? [] : this.state.inbox.splice(index, 1);
    if (found) return Array.isArray(found) ? found[1] : found;
    return new Promise((resolve, reject) => {
      const finish = (settle: () => void) => {
        this.listeners.delete(listener);
        forget();
        settle();
      };
      const listener: Listener = (event) => {
        try {
          if (!wanted(event)) return false;
          finish(() => resolve(event));
          return true;
        } catch (error) {
          finish(() => reject(error));
          return false;
        }
      };
      this.listeners.set(listener, { name, subscribes: false, listen });
      const forget = scope.onCancel(() => finish(() => reject(new Cancelled())));
    });
  }

  private hasSeen(event: RunEvent): boolean {
    return this.state.seenEvents.includes(identityOf(event));
  }

  private remember(event: RunEvent): void {
    const { seenEvents } = this.state;
    if (seenEvents.push(identityOf(event)) > REMEMBERED_EVENTS) seenEvents.shift();
  }
}
