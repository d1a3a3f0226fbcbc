import { Cancelled } from './failure.ts';
import type { Scope } from './scope.ts';
import type { RunEvent, RunState } from './state.ts';

const REMEMBERED_EVENTS = 1000;

/** Says whether it takes the event. */
type Listener = (event: RunEvent) => boolean;

/** What a listener waits for: the pointer of a `listen`, or a signal's type. One that subscribes never has enough. */
export type Expectation = { name: string; subscribes: boolean };

/** Events addressed to the run. Each goes to the first listener that wants it, however much later that comes. */
export class Inbox {
  private readonly listeners = new Map<Listener, Expectation>();

  constructor(private readonly state: RunState) {}

  add(event: RunEvent): void {
    const { seenEvents } = this.state;
    const identity = JSON.stringify([event.source, event.id]);
    if (seenEvents.includes(identity)) return;
    if (seenEvents.push(identity) > REMEMBERED_EVENTS) seenEvents.shift();
    if (!this.offer(event)) this.state.inbox.push(event);
  }

  /** Whether a listener took the event. */
  offer(event: RunEvent): boolean {
    for (const listener of this.listeners.keys()) if (listener(event)) return true;
    return false;
  }

  get awaited(): Expectation[] {
    return [...this.listeners.values()];
  }

  /** Offers `listener` the events that are waiting and those to come, until the returned function is called. */
  subscribe(listener: Listener, name: string): () => void {
    this.state.inbox = this.state.inbox.filter((event) => !listener(event));
    this.listeners.set(listener, { name, subscribes: true });
    return () => void this.listeners.delete(listener);
  }

  /** The next event that `wanted` accepts. An error that `wanted` throws rejects the promise. */
  async take(wanted: (event: RunEvent) => boolean, scope: Scope, name: string): Promise<RunEvent> {
    scope.throwIfCancelled();
    const waiting = this.state.inbox.findIndex(wanted);
    if (waiting >= 0) return this.state.inbox.splice(waiting, 1)[0]!;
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
      this.listeners.set(listener, { name, subscribes: false });
      const forget = scope.onCancel(() => finish(() => reject(new Cancelled())));
    });
  }
}
