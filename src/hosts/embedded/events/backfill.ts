// A TypeScript workflow's selectors are not known until a run reaches its `receive`, and its event may be stored by then.
import { messageOf } from '../../../core/failure.ts';
import type { RunEvent } from '../../../core/state.ts';
import { routesOf } from '../../../dsl/events/selector.ts';
import type { Runtime } from '../running/runtime.ts';
import { eventPlace } from '../storage/records.ts';

const finishing = new WeakMap<Runtime, Promise<void>>();

/** Indexes some stored events by a selector that came after them. Resolves with false if there were none left. */
export async function backfillPage({ store, records, committer, time, log }: Runtime): Promise<boolean> {
  const page = await store.backfillPage();
  if (!page) return false;
  const { backfill, selector, events, next } = page;
  const opened = await Promise.allSettled(
    events.map(({ identity, stored }) => records.sealer.open<RunEvent>(stored, eventPlace(identity))),
  );
  const unreadable = opened.find((result) => result.status === 'rejected');
  if (unreadable) {
    // Only if the codec works is the fault the event's own, as when its key was dropped.
    await records.refuseIfKeyIsMissing();
    await records.sealer.check();
    const message = `${messageOf(unreadable.reason)}. It does not count as an early event for a new filter`;
    log({ at: new Date().toISOString(), level: 'warn', message });
  }
  const routed = opened.flatMap((result, index) =>
    result.status === 'fulfilled'
      ? routesOf(result.value, [selector]).map(({ key }) => ({ event: events[index]!.id, route: key }))
      : [],
  );
  await committer.apply({ kind: 'backfill', backfill, next, routed, now: time.now() });
  return true;
}

/** Callers take turns, so that a burst of runs does not read each page once for each of them. */
export function finishBackfills(runtime: Runtime): Promise<void> {
  const finish = async () => {
    while (await backfillPage(runtime));
  };
  const finished = (finishing.get(runtime) ?? Promise.resolve()).then(finish, finish);
  finishing.set(runtime, finished);
  return finished;
}
