import type { HostSetup } from '../backend.ts';
import type { Entry } from './entries.ts';
import { TimelineFormatter } from './timeline.ts';
import { redact } from './redact.ts';

/** Whether the entry is logged even when the log is not verbose. */
export function isAlwaysLogged(entry: Entry): boolean {
  if (entry.t === 'note')
    return entry.note.kind === 'incident' || (entry.note.kind === 'log' && entry.note.level !== 'debug');
  if (entry.t === 'skip') return entry.setBack === true;
  return entry.t === 'blocked' || (entry.t === 'attempt-failed' && entry.hidesPermanent === true);
}

/** Logs what a run has recorded. With a codec, the entries are redacted first. */
export class RunLog {
  private formatter: TimelineFormatter | undefined;

  constructor(
    private readonly setup: Pick<HostSetup, 'verbose' | 'log' | 'codec'>,
    private readonly id: string,
    earlier: Entry[] = [],
  ) {
    if (setup.verbose) for (const entry of earlier) this.linesOf(entry);
  }

  write(entries: Entry[]): void {
    const { verbose, log } = this.setup;
    for (const entry of entries)
      if (verbose || isAlwaysLogged(entry)) for (const line of this.linesOf(entry)) log({ ...line, run: this.id });
  }

  private linesOf(entry: Entry) {
    return (this.formatter ??= new TimelineFormatter()).format(this.setup.codec ? redact(entry) : entry);
  }
}
