import type { RunInfo } from '../../core/state.ts';
import type { AttemptDescription } from '../../steps/attempt-telemetry.ts';
import type { StepLine } from '../../steps/step-log.ts';
import type { HostSetup } from '../backend.ts';
import type { Entry } from './entries.ts';
import { redact } from './redact.ts';
import { placesIn, withoutOurFrames } from './stacks.ts';
import { ENCODED, isAlwaysLogged, TimelineFormatter, withData } from './timeline.ts';

type LogSetup = Pick<HostSetup, 'verbose' | 'log' | 'codec'>;

const stackFor = ({ codec }: LogSetup, stack: string | undefined) =>
  (stack && (codec ? placesIn(stack) : withoutOurFrames(stack))) || undefined;

/** Logs a line of `step.log` at once. It is not recorded, and with a codec is redacted as a workflow's line is. */
export function logFromStep(setup: LogSetup, attempt: AttemptDescription, line: StepLine): void {
  if (line.level === 'debug' && !setup.verbose) return;
  const { message, data } = setup.codec ? { message: ENCODED, data: undefined } : line;
  setup.log({
    at: new Date().toISOString(),
    level: line.level,
    workflow: attempt.origin?.workflow,
    run: attempt.runId,
    task: attempt.request.task,
    step: attempt.request.step,
    attempt: attempt.attempts.started,
    message: withData(message, data),
    data,
    stack: stackFor(setup, line.stack),
  });
}

/** Logs what a run has recorded. With a codec, the entries are redacted first. */
export class RunLog {
  private formatter: TimelineFormatter | undefined;

  constructor(
    private readonly setup: LogSetup,
    private readonly run: Pick<RunInfo, 'id' | 'workflow'>,
    earlier: Entry[] = [],
  ) {
    if (setup.verbose) for (const entry of earlier) this.timeline.format(this.visible(entry));
  }

  write(entries: Entry[]): void {
    for (const entry of entries) if (this.setup.verbose || isAlwaysLogged(entry)) this.writeEntry(entry);
  }

  private writeEntry(entry: Entry): void {
    const { setup, run, timeline } = this;
    const shown = this.visible(entry);
    const step = timeline.stepOf(shown);
    const data = shown.t === 'note' && shown.note.kind === 'log' ? shown.note.data : undefined;
    const stack = stackFor(setup, 'stack' in entry ? entry.stack : undefined);
    for (const line of timeline.format(shown))
      setup.log({ workflow: run.workflow, run: run.id, step, ...line, data, stack });
  }

  private get timeline(): TimelineFormatter {
    return (this.formatter ??= new TimelineFormatter());
  }

  private visible(entry: Entry): Entry {
    return this.setup.codec ? redact(entry) : entry;
  }
}
