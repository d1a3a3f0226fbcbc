import type { Json } from '../../../core/json.ts';
import type { KeyChange, KeyReply } from '../../../core/key-users.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import type { Ending, Lifecycle } from '../../../core/state.ts';
import type { CallCopy } from './copy.ts';
import type { EventActivities } from './events.ts';
import type { BlobOwner } from './overflow.ts';
import type { ResumeState, Envelope, ChildResult, PayloadRef } from './protocol.ts';
import type { StepRecord } from './record.ts';

/** A pending activity, just before it is cancelled. */
export interface ActivitySnapshot {
  record: StepRecord;
  /** An attempt is in flight that may have an effect. */
  inFlight: boolean;
  copy?: CallCopy;
}

export interface FoundProgram {
  program: Pinned | 'code';
  lifecycle?: Lifecycle;
  hash?: string;
}

export interface CloseResult {
  ending: Ending;
  legacy?: PayloadRef<ChildResult>;
}

export type StepActivity = Pick<Envelope, 'request' | 'scheduledAt' | 'record' | 'wantsCopy'> & {
  activityId: string;
  /** An HTTP call's. Whether it changes anything depends on that. */
  method?: string;
};

/** What a workflow asks its worker to do for it. Each is an activity named `unwind.NAME`, and can be repeated. */
export interface SystemActivities extends EventActivities {
  program(workflow: string, isBundled: boolean): Promise<FoundProgram | null>;
  /** As many of the steps, from the first, as fit in a payload. Null for one that is not pending. */
  look(steps: StepActivity[]): Promise<(ActivitySnapshot | null)[]>;
  /** About an activity that has closed. `attempts` is 0 if none was in flight then. */
  inquire(step: StepActivity): Promise<{ attempts: number; readOnly: boolean; copy?: CallCopy }>;
  /** Gives the ids of the keepers. */
  keep(text: string): Promise<string[]>;
  /** `byReference` keeps the text out of the history. */
  recall(keeper: string, byReference?: boolean): Promise<string>;
  /** Whether a keeper must go on holding what has overflowed from this execution. */
  isInUse(owner: Omit<BlobOwner, 'taskQueue'>): Promise<boolean>;
  release(keepers: string[]): Promise<void>;
  /** Changes who uses a business key. Histories know it by this name. */
  timesUndone(change: KeyChange): Promise<KeyReply>;
  /** Gives its argument back, which puts that where a replay can read it. */
  record<Value>(value: Value): Promise<Value>;
  undoAfterDoubt(run: string, keySeed: string, output: Json): Promise<Json>;
  recordUndone(key: string, times: number): Promise<void>;
  /** Fails while the run is open. */
  closing(id: string): Promise<CloseResult>;
  /** What to go on from in place of an earlier execution of the asker, which a forced cancel has terminated. */
  rebuild(runId: string): Promise<PayloadRef<ResumeState>>;
  /** Only a workflow that was asked to cancel can close as cancelled. */
  cancelSelf(): Promise<void>;
}

/** Many of these may come at once, with results of any size. Their second argument is the bytes that a result may take. */
export const BOUNDED_ACTIVITIES: readonly string[] = [
  'look',
  'inquire',
  'record',
  'closing',
] satisfies (keyof SystemActivities)[];

export const SYSTEM_ACTIVITY = 'unwind.';
