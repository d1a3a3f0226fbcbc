import { type Awaited, NOTHING_AWAITED } from '../../core/awaited.ts';
import { canCorrectOutput } from '../../core/incidents.ts';
import type { Json } from '../../core/json.ts';
import { expiryOfIncident } from '../../core/key-window.ts';
import { keyOf } from '../../core/keys.ts';
import type { Note } from '../../core/notes.ts';
import type { Incident } from '../../core/state.ts';
import { isFinished } from '../../core/status.ts';
import type { Command } from '../commands.ts';
import {
  type AttemptView,
  type ChildView,
  type IncidentView,
  type PendingStep,
  type RunSummary,
  type RunView,
  taskName,
  type ViewDetail,
} from '../run-view.ts';
import { awaitedView } from './awaited.ts';
import { type About, CallTracker } from './calls.ts';
import type { Entry } from './entries.ts';
import { Inquiries } from './inquiries.ts';
import { TimelineFormatter } from './timeline.ts';
import { WaitingTasks } from './waits.ts';

const iso = (time: number) => new Date(time).toISOString();
/** A redacted entry has no key seed. */
const keyFrom = (seed: string | undefined) => seed && keyOf(seed);

function failedUndoSeedOf(incident: Incident): string | undefined {
  if (incident.kind === 'failed-undo') return incident.undo?.failedKeySeed;
  return incident.kind === 'unknown-outcome' ? incident.failedUndoStep?.keySeed : undefined;
}

/** The key seed of the call that an incident is about. A redacted incident has none. */
function seedOf(incident: Incident): string | undefined {
  if (incident.kind === 'failed-undo') return incident.undo?.key.seed;
  if (incident.kind === 'unknown-outcome') return incident.request?.keySeed;
  return incident.kind === 'past-commit' ? incident.keySeed : undefined;
}

export function incidentView(incident: Incident): IncidentView {
  const { id, kind, task, at, error, holds = false } = incident;
  const expiry = expiryOfIncident(incident);
  const keyExpiresAt = expiry === undefined ? undefined : iso(expiry);
  return {
    id,
    kind,
    task,
    at: iso(at),
    error,
    blocks: holds,
    idempotencyKey: keyFrom(seedOf(incident)),
    keyExpiresAt,
    undoKey: keyFrom(failedUndoSeedOf(incident)),
    canCorrectOutput: canCorrectOutput(incident) || undefined,
  };
}

interface OpenStep {
  request: Extract<Entry, { t: 'step' }>;
  pending: PendingStep;
  attempt?: AttemptView;
}

/** Reads a journal, whole or redacted, into what `show` gives. It needs none of the workflow's code. */
class ViewBuilder {
  readonly steps = new Map<string, OpenStep>();
  readonly timers = new Map<string, Extract<Entry, { t: 'timer' }>>();
  readonly children = new Map<string, Pick<ChildView, 'id' | 'workflow' | 'pending' | 'detached'>>();
  readonly incidents = new Map<string, IncidentView>();
  private readonly awaitedChildren = new Map<string, string>();
  /** The waits between tries of a `try` body, and between questions to a reconciler, by timer id. A restart may have dropped the timer. */
  readonly retries = new Map<string, PendingStep>();
  lock: { key?: string } | undefined;
  awaited = NOTHING_AWAITED;
  private lastRetry: Extract<Note, { kind: 'retry' | 'reconcile' }> | undefined;
  readonly calls: CallTracker;
  readonly inquiries = new Inquiries();
  private readonly waits = new WaitingTasks();
  private time = 0;

  constructor(
    private readonly view: RunView,
    readonly isFull: boolean,
    hasTimeline: boolean,
  ) {
    this.calls = new CallTracker(view.id, hasTimeline);
  }

  add(entry: Entry): About | undefined {
    if ('at' in entry && !entry.copy) this.time = entry.at;
    const about = this.calls.add(entry, this.time);
    this.inquiries.add(entry, 'id' in entry ? this.steps.get(entry.id)?.request : undefined);
    this.addToState(entry, about);
    if (about) return about;
    const noted = entry.t === 'note' && 'task' in entry.note ? entry.note.task : undefined;
    const task = entry.t === 'timer' ? this.waits.taskAt(entry.id) : noted;
    return task === undefined ? undefined : { task, child: this.calls.childOfTask(task) };
  }

  private addToState(entry: Entry, about: About | undefined): void {
    const { view } = this;
    switch (entry.t) {
      case 'start':
        Object.assign(view, {
          input: entry.info.input,
          parent: entry.info.parent?.id,
          scheduledAt: entry.info.scheduledAt === undefined ? undefined : iso(entry.info.scheduledAt),
          output: undefined,
          error: undefined,
        });
        this.awaited = NOTHING_AWAITED;
        if (entry.copy) view.committed = entry.state?.committed ?? false;
        this.steps.clear();
        return this.timers.clear();
      case 'close':
        this.awaited = NOTHING_AWAITED;
        this.timers.clear();
        return void Object.assign(
          view,
          entry.ending.status === 'completed' ? { output: entry.ending.output } : { error: entry.ending.error },
        );
      case 'timer':
        if (entry.id.endsWith(':retry')) this.addRetry(entry.id, entry.until);
        return void this.timers.set(entry.id, { ...entry });
      case 'fired':
      case 'timer-stopped':
        this.retries.delete(entry.id);
        return void this.timers.delete(entry.id);
      case 'child':
        this.awaitedChildren.set(entry.id, entry.runId);
        return void this.children.set(entry.runId, {
          id: entry.runId,
          workflow: entry.workflow,
          pending: !entry.detached,
          ...(entry.detached && { detached: true }),
        });
      case 'child-ended':
        return void Object.assign(this.children.get(this.awaitedChildren.get(entry.id) ?? '') ?? {}, {
          pending: false,
        });
      case 'note':
        return this.addNote(entry.note, entry.copy);
      case 'blocked':
        return void (view.bug = { error: entry.error, stack: entry.stack });
      case 'resumed':
        return void (view.bug = undefined);
      case 'redrive':
        for (const [id, { blocks }] of this.incidents)
          if (!blocks || id.startsWith('past-commit')) this.incidents.delete(id);
        for (const timer of this.timers.values()) if (!timer.isForDate) timer.until = entry.at + timer.duration;
        for (const { pending } of this.steps.values())
          Object.assign(pending, { attempt: 0, lastError: undefined, nextAttemptAt: undefined });
        return;
      case 'message':
        return this.addCommand(entry.message);
      case 'command':
        this.addCommand(entry.command);
        if (entry.command.kind === 'retry') delete this.steps.get(entry.command.target)?.pending.nextAttemptAt;
        return;
      case 'step': {
        const { id, task, step, undo = false, tenant } = entry;
        return void this.steps.set(id, { request: entry, pending: { id, task, step, undo, tenant, attempt: 0 } });
      }
      default:
        if ('id' in entry && this.steps.has(entry.id)) this.addToStep(this.steps.get(entry.id)!, entry, about);
    }
  }

  private addToStep(open: OpenStep, entry: Entry, about: About | undefined): void {
    const { pending, request, attempt = {} } = open;
    if ((entry.t === 'queued' || entry.t === 'attempt') && entry.dependency) pending.dependency = entry.dependency;
    if (entry.t === 'queued') Object.assign(pending, { waitingFor: entry.dependency, nextAttemptAt: undefined });
    else if (entry.t === 'attempt') {
      Object.assign(pending, {
        attempt: entry.number ?? pending.attempt + 1,
        attemptLimit: entry.limit,
        waitingFor: undefined,
        nextAttemptAt: undefined,
      });
      const { task, step, undo } = pending;
      const idempotencyKey = keyFrom(request.keySeed);
      open.attempt = {
        ...about,
        task,
        step,
        attempt: pending.attempt,
        undo,
        idempotencyKey,
        input: request.input,
        startedAt: iso(entry.at),
        outcome: 'running',
      };
      if (!entry.copy && this.isFull) this.view.attempts.push(open.attempt);
    } else if (entry.t === 'attempt-failed') {
      const { at, how, error, stack, unknown, retryAt } = entry;
      Object.assign(attempt, { endedAt: iso(at), outcome: how, error, stack, outcomeUnknown: unknown || undefined });
      if (how === 'failed' || !pending.lastError) pending.lastError = error;
      pending.nextAttemptAt = retryAt === undefined ? undefined : iso(retryAt);
      open.attempt = undefined;
    } else if (entry.t === 'outcome') {
      if (entry.outcome.status === 'succeeded')
        Object.assign(attempt, { endedAt: iso(entry.at), outcome: 'succeeded', output: entry.outcome.output });
      this.steps.delete(entry.id);
    }
  }

  /** A retry of an incident lasts until the run reports the incident afresh, or closes it. */
  private addCommand(command: Command): void {
    if (command.kind === 'retry') this.setRetrying(command.target, true);
  }

  private setRetrying(id: string, retrying: true | undefined): void {
    const incident = this.incidents.get(id);
    if (incident) incident.retrying = retrying;
  }

  private addRetry(id: string, until: number): void {
    const note = this.lastRetry;
    const { task = '', error: lastError, attempt = 1 } = note ?? {};
    const what =
      note?.kind === 'reconcile'
        ? { step: note.step, reconciler: note.name }
        : { step: taskName(task), wholeBody: true, attemptLimit: note?.limit };
    this.retries.set(id, {
      id,
      task,
      ...what,
      undo: id.startsWith('^'),
      attempt,
      lastError,
      nextAttemptAt: iso(until),
    });
  }

  private addNote(note: Note, isCopy = false): void {
    if (note.kind === 'task') this.waits.enter(note.name, note.task);
    if (note.kind === 'retry' || note.kind === 'reconcile') this.lastRetry = note;
    else if (note.kind === 'lock-wanted') this.lock = { key: note.key };
    else if (note.kind === 'awaiting') this.awaited = note;
    else if (note.kind === 'committed') this.view.committed = true;
    else if (note.kind === 'incident') this.incidents.set(note.incident.id, incidentView(note.incident));
    else if (note.kind === 'incident-closed') this.incidents.delete(note.id);
    else if (note.kind === 'not-applied' && note.why !== 'busy') this.setRetrying(note.target ?? '', undefined);
    else if (note.kind === 'task' && !isCopy && this.isFull) {
      const { name, task } = note;
      const child = this.calls.childOfTask(task);
      this.view.tasks.push({ name, task, startedAt: iso(this.time), ...(child !== undefined && { child }) });
    }
  }
}

interface ViewContext {
  encoded: boolean;
  owned: boolean;
  /** The run that holds the lock which this run waits for. */
  lockHolder?: string;
  /** From a host whose journal does not record it. */
  awaited?: Awaited;
  heartbeats: Map<string, { at: number; progress?: Json }>;
}

/** Drops undefined members as JSON would, without copying the inputs and outputs. */
const withoutUndefined = <Value extends object>(value: Value): Value =>
  Object.fromEntries(Object.entries(value).filter(([, member]) => member !== undefined)) as Value;

function eventIdIn(entry: Entry): string | undefined {
  if (entry.t === 'note' && entry.note.kind === 'not-applied') return entry.note.eventId;
  const sent = entry.t === 'message' ? entry.message : entry.t === 'command' ? entry.command : undefined;
  return sent?.kind === 'event' ? sent.event.id : undefined;
}

/** Takes a journal a part at a time, and keeps only what the view needs of each. */
export class RunViewer {
  private readonly view: RunView;
  private readonly builder: ViewBuilder;
  private readonly formatter: TimelineFormatter | undefined;

  constructor(summary: RunSummary, detail: ViewDetail = 'full') {
    const lists = { tasks: [], attempts: [], pending: [], timers: [], children: [], incidents: [], timeline: [] };
    this.view = { ...summary, encoded: false, owned: false, committed: false, invocations: [], ...lists };
    this.builder = new ViewBuilder(this.view, detail === 'full', detail !== 'state');
    this.formatter = detail === 'state' ? undefined : new TimelineFormatter();
  }

  get hasAskedForLock(): boolean {
    return this.builder.lock !== undefined;
  }

  add(entries: Entry[]): void {
    const { view, builder, formatter } = this;
    for (const entry of entries) {
      // The incidents of the history that a redrive discarded are discarded too.
      if (entry.t === 'start' && entry.follows !== undefined) builder.incidents.clear();
      const { task, position, child } = builder.add(entry) ?? {};
      for (const line of formatter?.format(entry) ?? [])
        view.timeline.push(
          withoutUndefined({ ...line, task: task ?? line.task, position, child, eventId: eventIdIn(entry) }),
        );
    }
  }

  finish({ encoded, owned, heartbeats, lockHolder, awaited }: ViewContext): RunView {
    const { view, builder } = this;
    const pending = Array.from(builder.steps, ([id, step]) => {
      const beat = heartbeats.get(id);
      return beat ? { ...step.pending, lastHeartbeatAt: iso(beat.at), lastHeartbeat: beat.progress } : step.pending;
    });
    for (const [id, retry] of builder.retries) if (builder.timers.has(id)) pending.push(retry);
    view.pending = builder.inquiries
      .addTo(pending)
      .map((step) => withoutUndefined({ ...step, inquiry: step.inquiry && withoutUndefined(step.inquiry) }));
    view.timers = Array.from(builder.timers, ([id, { until }]) => ({ id, until: iso(until) }));
    Object.assign(view, awaitedView(awaited ?? builder.awaited, view.timers));
    view.lock = builder.lock && withoutUndefined(builder.lock);
    view.children = Array.from(builder.children.values(), (child) =>
      withoutUndefined({ ...child, ...builder.calls.aboutChild(child.id) }),
    );
    if (builder.isFull)
      view.invocations = builder.calls.finish(isFinished(view.status) && !view.needsAttention).map(withoutUndefined);
    view.incidents = Array.from(builder.incidents.values(), withoutUndefined);
    view.attempts = view.attempts.map(withoutUndefined);
    if (lockHolder !== undefined)
      view.waitingForLock = withoutUndefined({ key: builder.lock?.key, heldBy: lockHolder });
    view.bug &&= withoutUndefined(view.bug);
    if (!isFinished(view.status)) view.error = view.bug?.error ?? view.incidents.find(({ blocks }) => blocks)?.error;
    return withoutUndefined({ ...view, encoded, owned });
  }
}

export function viewOf(summary: RunSummary, stored: ViewContext & { entries: Entry[] }, detail?: ViewDetail): RunView {
  const viewer = new RunViewer(summary, detail);
  viewer.add(stored.entries);
  return viewer.finish(stored);
}
