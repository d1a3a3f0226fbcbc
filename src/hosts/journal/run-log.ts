import type { HostSetup } from '../backend.ts';
import type { Entry } from './entries.ts';
import { Narrator } from './narrator.ts';
import { outline } from './outline.ts';

/** Whether it is logged even where the log does not want every step. */
export function isAlwaysLogged(entry: Entry): boolean {
  if (entry.t === 'note')
    return entry.note.kind === 'incident' || (entry.note.kind === 'log' && entry.note.level !== 'debug');
  if (entry.t === 'skip') return entry.setBack === true;
  return entry.t === 'blocked' || (entry.t === 'attempt-failed' && entry.hidesPermanent === true);
}

/** Logs what a run has recorded. Where storage hides users' text, so does this. */
export class RunLog {
  private narrator: Narrator | undefined;

  constructor(
    private readonly runtime: Pick<HostSetup, 'verbose' | 'log' | 'codec'>,
    private readonly id: string,
    earlier: Entry[] = [],
  ) {
    if (runtime.verbose) for (const entry of earlier) this.linesOf(entry);
  }

  tell(entries: Entry[]): void {
    const { verbose, log } = this.runtime;
    for (const entry of entries)
      if (verbose || isAlwaysLogged(entry)) for (const line of this.linesOf(entry)) log({ ...line, run: this.id });
  }

  private linesOf(entry: Entry) {
    return (this.narrator ??= new Narrator()).tell(this.runtime.codec ? outline(entry) : entry);
  }
}
