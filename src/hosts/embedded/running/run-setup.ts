import type { Json } from '../../../core/json.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import type { Family } from '../drivers/child.ts';
import type { Router } from '../events/router.ts';
import type { Replayed } from '../../replay/replay.ts';
import type { RunRow } from '../storage/runs.ts';
import type { JournalOwner } from './journal.ts';
import type { Letter } from './mailbox.ts';

export interface RunSetup {
  row: RunRow;
  info: RunInfo;
  program: Program;
  executes: boolean;
  virtualTime: boolean;
}

/** How a run reaches the process that it is in. */
export interface Links extends Pick<JournalOwner, 'committed' | 'refused'> {
  family(): Family;
  readonly router: Router;
  /** Whether the process has far more runs than it keeps. */
  readonly isCrowded: boolean;
}

/** What is read of a run that already exists. */
export interface Recovered {
  replayed: Replayed;
  entries: Entry[];
  lastSeq: number;
  letters: Letter[];
  heartbeats: Map<string, { progress?: Json }>;
}
