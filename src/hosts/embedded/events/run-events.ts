import type { Inbox } from '../../../core/inbox.ts';
import type { Note } from '../../../core/notes.ts';
import type { EventRoute } from '../../../core/route.ts';
import type { LiveRun } from '../running/live-run.ts';

// What a run's events change in the shared tables. It goes into the run's own commit, in the order that it happened.

export function recordEventNote(run: LiveRun, note: Note): void {
  if (note.kind === 'listening') subscribe(run, note.position, note.routes);
  else if (note.kind === 'listened') {
    const { journal, runtime } = run;
    const { position, unread } = note;
    subscribe(run, position, []);
    if (unread) journal.alsoWrite({ apply: () => runtime.store.events.markUntaken(unread, journal.row.key) });
  } else if (note.kind === 'emit') {
    const publication = run.router.publication(note.event, { isEmitted: true });
    run.journal.alsoWrite(publication);
    afterCommit(run, publication.wake);
  }
}

/** A redrive or a move may have put the run back inside a `listen`, with no note of its start to record. */
export function resubscribe(run: LiveRun, { listens }: Inbox): void {
  if (!listens) return;
  const { journal, runtime } = run;
  const open = [...listens.keys()];
  journal.alsoWrite({ apply: () => runtime.store.events.unsubscribeAllBut(journal.row.key, open) });
  for (const [position, { routes }] of listens) subscribe(run, position, routes);
}

function subscribe(run: LiveRun, position: string, routes: EventRoute[]): void {
  const { journal, runtime, info } = run;
  const { store, time } = runtime;
  let hasMail = false;
  journal.alsoWrite({
    apply: () =>
      void (hasMail = store.events.subscribe(journal.row.key, position, routes, time.now(), info.trigger?.at)),
  });
  if (routes.length > 0) afterCommit(run, async () => (hasMail ? run.router.wake(run.info.id) : undefined));
}

/** Virtual time must not skip to a timeout while an event is on its way to the run. */
function afterCommit(run: LiveRun, wake: () => Promise<void>): void {
  const done = () => {
    if (--run.eventsOnTheirWay === 0 && run.virtualTime) run.reconsider();
  };
  run.eventsOnTheirWay++;
  // The commands are stored, so if waking fails the scheduler finds them.
  run.journal.after(() => void wake().then(done, done));
}
