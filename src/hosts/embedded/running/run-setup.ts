import type { Json } from '../../../core/json.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import type { Replayed } from '../../replay/replay.ts';
import type { OtherRuns } from '../drivers/child.ts';
import type { StoredCommand } from '../storage/records.ts';
import type { JournalHooks, JournalStart } from './journal.ts';

export interface RunSetup {
  info: RunInfo;
  program: Program;
  journal: JournalStart;
  executes: boolean;
  virtualTime: boolean;
}

/** What is read of a run that already exists. */
export interface Recovered {
  replayed: Replayed;
  entries: Entry[];
  commands: StoredCommand[];
  heartbeats: Map<string, { progress?: Json }>;
}

/** How a run reaches the cache that it is in. */
export interface RunHooks extends Pick<JournalHooks, 'committed' | 'refused'> {
  readonly otherRuns: OtherRuns;
  /** Whether the process had far more runs than it keeps, when this one came. */
  readonly isCrowded: boolean;
}
