import { Cancelled } from './failure.ts';
import type { Scope } from './scope.ts';
import type { RunEvent, RunState } from './state.ts';

const REMEMBERED_EVENTS = 1000;

/** Says whether it takes the event. */
type Listener = (event: RunEvent) => boolean;

/** Events addressed to the run. Each goes to the first listener that wants it, however much later that comes. */
export class Inbox {
  private readonly listeners = new Set<Listener>();

  constructor(private readonly state: RunState) {}

  add(event: RunEvent): void {
    const { seenEvents } = this.state;
    const identity = JSON.stringify([event.source, event.id]);
    if (seenEvents.includes(identity)) return;
    if (seenEvents.push(identity) > REMEMBERED_EVENTS) seenEvents.shift();
    for (const listener of this.listeners) if (listener(event)) return;
    this.state.inbox.push(event);
  }

  /** Offers `listener` the events that are waiting and those to come, until the returned function is called. */
  subscribe(listener: Listener): () => void {
    this.state.inbox = this.state.inbox.filter((event) => !listener(event));
    this.listeners.add(listener);
    return () => void this.listeners.delete(listener);
  }

  /** The next event that `wanted` accepts. An error that `wanted` throws rejects the promise. */
  async take(wanted: (event: RunEvent) => boolean, scope: Scope): Promise<RunEvent> {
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
      this.listeners.add(listener);
      const forget = scope.onCancel(() => finish(() => reject(new Cancelled())));
    });
  }
}
