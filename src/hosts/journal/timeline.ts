import { formatDuration } from '../../core/duration.ts';
import type { StepOutcome } from '../../core/host.ts';
import { stringifyJson } from '../../core/json-text.ts';
import type { Json } from '../../core/json.ts';
import { type LogLevel, NOT_APPLIED_BECAUSE, type Note } from '../../core/notes.ts';
import { NO_CONNECTION } from '../../core/retry.ts';
import type { Ending, Incident } from '../../core/state.ts';
import type { Command } from '../commands.ts';
import { describeProblem, INCIDENT_NAMES, type LogLine } from '../run-view.ts';
import type { AttemptEnd, Entry } from './entries.ts';

type Line = [level: LogLevel, message: string, task?: string, attempt?: number];

interface StepProgress {
  task: string;
  name?: string;
  attempts: number;
  /** The last failure was benign, so the next attempt is logged at the debug level. */
  quiet?: boolean;
  /** The type of the last attempt's error. An outcome with the same error needs no second line. */
  shownError?: string;
}

/** A timer that the engine sets for itself has a colon in its id, and is left out of the timeline. */
const isWait = (id: string) => !id.includes(':');

const withNote = (text: string, note: string | undefined) => (note ? `${text}: ${note}` : text);

/** Stands for a message that may hold user data, where there is a codec. */
export const ENCODED = '(encoded)';

export const withData = (message: string, data: Json | undefined): string =>
  data === undefined ? message : `${message} ${stringifyJson(data)}`;

const LOCK_LINES = {
  granted: 'took its lock',
  deadlock: 'was refused its lock, to end a deadlock',
  lost: 'needs its lock again',
};

function formatCommand(command: Command): string {
  switch (command.kind) {
    case 'event':
      return `received the event ${command.event.type}`;
    case 'update':
      return `received the update ${command.name}`;
    case 'retry':
      return `an operator asked for a retry${command.target && ` of ${command.target}`}${command.output === undefined ? '' : ' with a corrected output'}${command.newKey ? ' under a new key' : ''}${command.pastWindow ? ", even past its key's window" : ''}`;
    case 'resolve':
      return `an operator resolved ${command.target} ${command.resolution ? `as ${command.resolution.status}` : 'by hand'}`;
    case 'lock':
      return LOCK_LINES[command.status];
    case 'cancel':
      return command.force ? 'asked to cancel by force' : 'asked to cancel';
    default:
      return { suspend: 'suspended', resume: 'resumed' }[command.kind];
  }
}

function formatAnswer({ task, name, status, error, delay }: Extract<Note, { kind: 'reconcile' }>): Line {
  const answer = {
    happened: 'it did',
    'not-happened': 'it did not',
    'not-yet': 'not so far, but a late effect can still land',
    unknown: `no answer${error ? `, after ${describeProblem(error)}` : ''}`,
  }[status];
  const next = delay === undefined ? '' : `; asking again in ${formatDuration(delay)}`;
  const level = status === 'unknown' && !error?.benign ? 'warn' : 'info';
  return [level, `asked ${name} whether it happened: ${answer}${next}`, task];
}

function formatIncident(incident: Incident): Line {
  const { id, kind, error, task, holds } = incident;
  const what = `${holds ? 'blocked' : 'needs attention'}: ${INCIDENT_NAMES[kind]} (${id})`;
  const isUndone = kind === 'unknown-outcome' && incident.undone;
  const why = isUndone ? '; an attempt may still be running, and could have its effect after the undo' : '';
  return ['error', `${what}, after ${describeProblem(error)}${why}`, task];
}

function formatNote(note: Note): Line | undefined {
  switch (note.kind) {
    case 'emit':
      return ['info', `emitted ${note.event.type}`, note.task];
    case 'log':
      return [note.level, withData(note.message ?? ENCODED, note.data)];
    case 'retry':
      return [
        note.error.benign ? 'debug' : 'warn',
        `caught ${describeProblem(note.error)}; retrying in ${formatDuration(note.delay)}`,
        note.task,
      ];
    case 'reconcile':
      return formatAnswer(note);
    case 'caught':
      return [note.error.benign ? 'debug' : 'info', `caught ${describeProblem(note.error)}`, note.task];
    case 'undoing':
    case 'undone':
      return ['info', note.kind, note.task];
    case 'lock-wanted':
      return ['info', `asked for the lock ${note.key === undefined ? '(encoded)' : JSON.stringify(note.key)}`];
    case 'undo-skipped':
      return ['info', 'not undone here, since another run shares its business key', note.task];
    case 'final':
      return ['info', 'is final, and will not be undone', note.task];
    case 'committed':
      return ['info', 'passed the point of no return', note.task];
    case 'cancel-refused':
      return ['warn', 'the cancel was refused: the run is past its point of no return'];
    case 'not-applied': {
      const target = note.target ? `${note.name === 'event' ? '' : ' of'} ${note.target}` : '';
      return ['warn', `the ${note.name}${target} was not applied: ${NOT_APPLIED_BECAUSE[note.why]}`];
    }
    case 'incident':
      return formatIncident(note.incident);
    case 'incident-closed':
      return ['info', `${note.id} is settled`];
    default:
      return undefined;
  }
}

function formatEnding(ending: Ending): Line {
  return ending.status === 'faulted' ? ['warn', `faulted: ${describeProblem(ending.error)}`] : ['info', ending.status];
}

/** Whether the entry is logged even when the log is not verbose. */
export function isAlwaysLogged(entry: Entry): boolean {
  if (entry.t === 'note')
    return entry.note.kind === 'incident' || (entry.note.kind === 'log' && entry.note.level !== 'debug');
  if (entry.t === 'skip') return entry.setBack === true;
  return entry.t === 'blocked' || (entry.t === 'attempt-failed' && entry.hidesPermanent === true);
}

/** Turns a run's journal entries, whole or redacted, into the lines of logs and of `show`. */
export class TimelineFormatter {
  private readonly steps = new Map<string, StepProgress>();
  private time = Date.now();
  private closed = false;

  format(entry: Entry): LogLine[] {
    if (entry.t === 'start' && !entry.state && !entry.copy) this.time = entry.info.startedAt;
    else if ('at' in entry && !entry.copy) this.time = entry.at;
    const line = this.describe(entry);
    const lines = line && !entry.copy ? [line] : [];
    if (entry.t === 'attempt-failed' && entry.hidesPermanent && line) {
      lines.push([
        'warn',
        'what the step threw wraps a Failure that is not retryable, and so hides that: rethrow it, or wrap it in a Failure with `retryable: false`',
        line[2],
      ]);
    }
    return lines.map(([level, message, task, attempt]) => ({
      at: new Date(this.time).toISOString(),
      level,
      task,
      attempt,
      message,
    }));
  }

  /** The name of the step that an entry is about. Ask before formatting it, since an outcome ends the step. */
  stepOf(entry: Entry): string | undefined {
    return 'id' in entry ? this.steps.get(entry.id)?.name : undefined;
  }

  private describe(entry: Entry): Line | undefined {
    const step = 'id' in entry ? this.steps.get(entry.id) : undefined;
    switch (entry.t) {
      case 'start':
        this.closed = false;
        return undefined;
      case 'begin':
        return undefined;
      case 'step':
        return void this.steps.set(entry.id, { task: entry.task, name: entry.step, attempts: 0 });
      case 'queued':
        return ['info', `waiting for its turn at ${entry.dependency}`, step?.task];
      case 'attempt':
        if (!step) return undefined;
        step.shownError = undefined;
        step.attempts = entry.number ?? step.attempts + 1;
        return [
          step.quiet ? 'debug' : 'info',
          step.attempts === 1 ? 'started' : `attempt ${step.attempts} started`,
          step.task,
          step.attempts,
        ];
      case 'attempt-failed':
        return this.formatFailure(entry, step);
      case 'outcome':
        this.steps.delete(entry.id);
        return step && this.formatOutcome(entry.outcome, step);
      case 'timer':
        return isWait(entry.id) ? ['info', `waiting ${formatDuration(entry.until - this.time)}`, entry.id] : undefined;
      case 'child':
        return ['info', `started the child run ${entry.runId}`, entry.id];
      case 'child-ended':
        return 'detached' in entry.ending ? undefined : ['info', `the child run ${entry.ending.status}`, entry.id];
      case 'message':
        return ['info', withNote(formatCommand(entry.message), entry.note)];
      case 'command':
        return ['info', withNote(formatCommand(entry.command), entry.command.note)];
      case 'note':
        return formatNote(entry.note);
      case 'blocked':
        return [
          'error',
          `blocked by ${describeProblem(entry.error)}${entry.error.instance ? `, at ${entry.error.instance}` : ''}`,
        ];
      case 'skip':
        return entry.setBack
          ? [
              'warn',
              `the machine's clock was set back by ${formatDuration(entry.milliseconds)}, and the run's clock goes on`,
            ]
          : undefined;
      case 'resumed':
        return ['info', 'carrying on'];
      case 'released':
        return ['info', withNote('an operator released the run in a restored backup', entry.note)];
      case 'moved':
        return ['info', withNote('an operator moved the run to another definition', entry.note)];
      case 'redrive':
        for (const pending of this.steps.values()) pending.attempts = 0;
        if (entry.target === undefined) return ['info', withNote('an operator redrove the run', entry.note)];
        return [
          'info',
          withNote(`an operator resolved ${entry.target} as succeeded`, entry.note),
          this.steps.get(entry.target)?.task,
        ];
      case 'close': {
        const isFirst = !this.closed;
        this.closed = true;
        return isFirst ? formatEnding(entry.ending) : undefined;
      }
      default:
        return undefined;
    }
  }

  private formatFailure(
    { how, error, retryAt, at, unknown, id }: AttemptEnd,
    step: StepProgress = { task: id, attempts: 1 },
  ): Line {
    const { task, attempts } = step;
    step.quiet = error.benign;
    step.shownError = error.type;
    if (how === 'crashed') return ['warn', `attempt ${attempts} was lost to a crash`, task, attempts];
    if (how === 'stopped' && error.detail === NO_CONNECTION)
      return ['info', `attempt ${attempts} does not count: ${NO_CONNECTION}`, task, attempts];
    if (how === 'stopped')
      return [
        'info',
        `attempt ${attempts} was stopped${unknown ? ', and may have had its effect' : ''}`,
        task,
        attempts,
      ];
    const next = retryAt === undefined ? '' : `; retrying in ${formatDuration(retryAt - at)}`;
    return [
      error.benign ? 'debug' : 'warn',
      `attempt ${attempts} failed with ${describeProblem(error)}${next}`,
      task,
      attempts,
    ];
  }

  private formatOutcome(outcome: StepOutcome, { task, attempts, shownError }: StepProgress): Line | undefined {
    if (outcome.status === 'succeeded') return ['info', 'succeeded', task, attempts];
    if (outcome.status === 'cancelled') return ['info', 'cancelled', task];
    return outcome.error.type === shownError
      ? undefined
      : ['warn', `failed with ${describeProblem(outcome.error)}`, task];
  }
}
