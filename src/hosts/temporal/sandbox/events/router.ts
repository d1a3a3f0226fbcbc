import { getExternalWorkflowHandle, TemporalFailure } from '@temporalio/workflow';
import { identityOf } from '../../../../core/inbox.ts';
import type { RunEvent } from '../../../../core/state.ts';
import type { Letters, Published, ROUTER, Subscription } from '../../wire/events.ts';
import { sizeOf } from '../../wire/payloads.ts';
import { COMMAND } from '../../wire/protocol.ts';
import type { Clerk } from './clerk.ts';

/** No more than a run remembers having taken. */
const MOST_KEPT = 1000;
const MOST_KEPT_BYTES = 4_000_000;
/** Within the server's limits on pending signals, and on the size of a workflow task's commands. */
const SIGNALS_AT_ONCE = 200;
const BYTES_AT_ONCE = 2_000_000;

type Letter = Letters[typeof ROUTER];
type Kept = Extract<Letter, Published> & { bytes: number };

export interface State {
  /** By the run and the position of its `listen`. */
  listeners: Record<string, { run: string; routes: Subscription['routes'] }>;
  kept: Kept[];
  outgoing: { event: RunEvent; runs: string[] }[];
}

const keptUntil = ({ routes }: Kept) => Math.max(...routes.map((route) => route.keptUntil));

const isFor = ({ at, routes }: Kept, wanted: Subscription['routes'], now: number) =>
  wanted.some(({ key, since }) => at > since && routes.some((route) => route.key === key && route.keptUntil > now));

function subscribe({ listeners, kept, outgoing }: State, { run, listen, routes, taken }: Subscription): void {
  const name = JSON.stringify([run, listen]);
  const before = listeners[name]?.routes ?? [];
  if (routes.length === 0) return void delete listeners[name];
  listeners[name] = { run, routes };
  const added = routes.filter(({ key }) => !before.some((route) => route.key === key));
  const seen = new Set(taken);
  for (const one of kept)
    if (isFor(one, added, Date.now()) && !seen.has(identityOf(one.event)))
      outgoing.push({ event: one.event, runs: [run] });
}

function publish({ listeners, kept, outgoing }: State, letter: Extract<Letter, Published>): void {
  const { event, routes } = letter;
  if (kept.some((one) => one.event.id === event.id && one.event.source === event.source)) return;
  const listening = Object.values(listeners).filter((listener) =>
    listener.routes.some(({ key }) => routes.some((route) => route.key === key)),
  );
  if (listening.length > 0) outgoing.push({ event, runs: [...new Set(listening.map(({ run }) => run))] });

  kept.push({ ...letter, bytes: sizeOf(event) });
  while (kept.length > MOST_KEPT || kept.reduce((sum, { bytes }) => sum + bytes, 0) > MOST_KEPT_BYTES) {
    const soonest = Math.min(...kept.map(keptUntil));
    kept.splice(kept.map(keptUntil).indexOf(soonest), 1);
  }
}

/** One event at a time, so that a run gets them in order. */
async function deliverSome(state: State): Promise<void> {
  const { event, runs } = state.outgoing[0]!;
  const some = runs.splice(0, Math.min(SIGNALS_AT_ONCE, Math.ceil(BYTES_AT_ONCE / sizeOf(event) / 2)));
  if (runs.length === 0) state.outgoing.shift();
  const command = { kind: 'event', event, published: true };
  const deliver = (run: string) =>
    getExternalWorkflowHandle(run)
      .signal(COMMAND, { unwind: 1, command })
      .catch((error: unknown) => {
        if (!(error instanceof TemporalFailure)) throw error;
        // The run has closed, or was terminated and could not say so.
        for (const [name, listener] of Object.entries(state.listeners))
          if (listener.run === run) delete state.listeners[name];
      });
  await Promise.all(some.map(deliver));
}

/** Passes published events to the runs that listen, and keeps them for those that are about to. */
export const router: Clerk<State, Letter> = {
  initial: () => ({ listeners: {}, kept: [], outgoing: [] }),
  read: (state, letter) => ('event' in letter ? publish(state, letter) : subscribe(state, letter)),
  dueAt({ listeners, kept, outgoing }) {
    if (outgoing.length > 0) return 0;
    if (kept.length > 0) return Math.max(...kept.map(keptUntil));
    return Object.keys(listeners).length > 0 ? Infinity : undefined;
  },
  async work(state) {
    state.kept = state.kept.filter((one) => keptUntil(one) > Date.now());
    if (state.outgoing.length > 0) await deliverSome(state);
  },
};
