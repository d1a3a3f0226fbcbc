import type { CoreRun } from '../core/run.ts';
import type { Scope } from '../core/scope.ts';
import type { RunEvent } from '../core/state.ts';
import { Entrant } from './races.ts';
import type { Region } from './region.ts';

type Wanted = (event: RunEvent) => boolean;

/** One call of `run.receive`. */
export interface Receive {
  /** How many calls the workflow had made before it. */
  order: number;
  entrant?: Entrant;
  wanted?: Wanted;
  signal?: RunEvent;
  /** Its signal was waiting when it began. */
  wasEarly?: boolean;
  hasGivenBack?: boolean;
}

/** A signal that went, through other promises, to one that had lost a race. */
interface Dropped {
  signal: RunEvent;
  loser: Entrant;
}

const swallowed = ({ type }: RunEvent) =>
  new Error(
    `the signal ${JSON.stringify(type)} went to a run.receive that had lost a Promise.race, while a later one waits for it: ` +
      'give the race the promise of run.receive itself, or start one receive and race that each time',
  );

const takenTwice = ({ type }: RunEvent) =>
  new Error(
    `a run.receive that lost a Promise.race is awaited again, but its signal ${JSON.stringify(type)} has gone to ` +
      'another listener: wait for the first receive before you start the next',
  );

function wouldTake({ wanted }: Receive, signal: RunEvent): boolean {
  try {
    return wanted?.(signal) ?? false;
  } catch {
    return false;
  }
}

/**
 * Keeps a receive that lost a `Promise.race` from swallowing a signal. One that was itself in the race gives its signal
 * back, for as long as nothing else awaits it. Behind a `then` or a helper, code has already seen the signal, so it cannot
 * be given out again: there the run blocks if a later receive would have taken it.
 */
export class Receives {
  private readonly entrants = new WeakMap<object, Entrant>();
  private readonly waiting = new Set<Receive>();
  private readonly givenBack = new WeakSet<RunEvent>();
  /** Those that took a signal since the workflow last had nothing to compute, and the calls that it had made by then. */
  private recent: { receive: Receive; calls: number }[] = [];
  private dropped: Dropped[] = [];
  private keepsSignals: boolean | undefined;

  constructor(private readonly root: Region) {}

  get calls(): number {
    return this.root.calls;
  }

  private get run(): CoreRun {
    return this.root.run;
  }

  entrantOf(promise: Promise<unknown>): Entrant {
    if (!this.entrants.has(promise)) this.entrants.set(promise, new Entrant(promise));
    return this.entrants.get(promise)!;
  }

  /** Watches the promise that `start` gives the workflow. */
  watch<Data>(start: (receive: Receive) => Promise<Data>): Promise<Data> {
    const receive: Receive = { order: this.calls };
    const promise = start(receive);
    receive.entrant = this.entrantOf(promise);
    receive.entrant.onChange = () => this.review(receive);
    return promise;
  }

  take<Data>(receive: Receive, type: string, wanted: Wanted, scope: Scope, read: (signal: RunEvent) => Data) {
    const takes = (event: RunEvent) => {
      if ((this.givenBack.has(event) && receive.entrant?.isAbandoned) || !wanted(event)) return false;
      receive.signal = event;
      return true;
    };
    receive.wanted = wanted;
    this.waiting.add(receive);
    const taking = this.run.inbox.take(takes, scope, type);
    receive.wasEarly = receive.signal !== undefined;
    this.checkDropped();
    return taking.then(
      (signal) => {
        this.waiting.delete(receive);
        this.review(receive);
        if (!receive.hasGivenBack) this.noteRecent(receive);
        return read(signal);
      },
      (error: unknown) => {
        this.waiting.delete(receive);
        throw error;
      },
    );
  }

  /** Finds the signal, if any, that a promise in a race was fulfilled with. */
  fulfilled(entrant: Entrant): void {
    const index = this.recent.findIndex(({ receive }) => !receive.hasGivenBack);
    const own = this.recent.findIndex(({ receive }) => receive.entrant === entrant);
    const found = this.recent[own < 0 ? index : own];
    if (!found) return;
    const { receive, calls } = found;
    const wasThereAtOnce = receive.wasEarly && receive.order < entrant.enteredAt;
    if (wasThereAtOnce) this.recent.splice(this.recent.indexOf(found), 1);
    if (!entrant.isAbandoned || entrant.onChange || receive.entrant!.uses > 1) return;
    this.whenIdle(() => {
      // If the signal set the workflow going, it has reached more than the loser.
      if (!wasThereAtOnce && this.calls !== calls) return;
      this.dropped.push({ signal: receive.signal!, loser: entrant });
      this.checkDropped();
    });
  }

  private noteRecent(receive: Receive): void {
    if (this.recent.push({ receive, calls: this.calls }) === 1) this.whenIdle(() => (this.recent = []));
  }

  private checkDropped(): void {
    this.dropped = this.dropped.filter(({ loser }) => loser.isAbandoned);
    for (const { signal, loser } of this.dropped) {
      if (![...this.waiting].some((receive) => receive.order >= loser.lostAt! && wouldTake(receive, signal))) continue;
      // The loser may be about to enter another race.
      this.whenIdle(() => loser.isAbandoned && this.isKeeping() && this.run.host.bug(swallowed(signal)));
    }
  }

  private review(receive: Receive): void {
    const { signal, entrant } = receive;
    if (!entrant!.isAbandoned) {
      if (receive.hasGivenBack) this.takeAgain(receive, signal!);
      // Others that were in the same race take their own signals again first.
      else if (!signal && entrant!.lostAt !== undefined) void Promise.resolve().then(() => this.offerAgain());
    } else if (signal && !receive.hasGivenBack && this.isKeeping()) {
      receive.hasGivenBack = true;
      this.giveBack(signal);
    }
  }

  private giveBack(signal: RunEvent): void {
    const { inbox, state } = this.run;
    this.givenBack.add(signal);
    if (inbox.offer(signal)) return;
    state.inbox.splice(state.inbox.findLastIndex((event) => this.givenBack.has(event as RunEvent)) + 1, 0, signal);
  }

  private takeAgain(receive: Receive, signal: RunEvent): void {
    receive.hasGivenBack = false;
    if (!this.removeFromInbox(signal)) void this.run.host.bug(takenTwice(signal));
  }

  /** A receive passes over signals that were given back, until it is awaited again. */
  private offerAgain(): void {
    for (const event of [...this.run.state.inbox] as RunEvent[])
      if (this.givenBack.has(event) && this.run.inbox.offer(event)) this.removeFromInbox(event);
  }

  private removeFromInbox(signal: RunEvent): boolean {
    const { inbox } = this.run.state;
    const index = inbox.indexOf(signal);
    if (index >= 0) inbox.splice(index, 1);
    return index >= 0;
  }

  /** False in a run whose history has a loser that kept its signal. */
  private isKeeping(): boolean {
    return (this.keepsSignals ??= this.run.host.changed('unwind:lost-receive'));
  }

  private whenIdle(work: () => unknown): void {
    void this.run.host.until(() => true).then(work);
  }
}
