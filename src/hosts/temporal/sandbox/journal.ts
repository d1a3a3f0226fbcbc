import { RawValue } from '@temporalio/common';
import { upsertMemo } from '@temporalio/workflow';
import type { Problem } from '../../../core/problem.ts';
import type { Ending } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import { isAlwaysLogged } from '../../journal/run-log.ts';
import { incidentView } from '../../journal/view.ts';
import { within } from '../wire/overflow.ts';
import { payloadConverter } from '../wire/payload-converter.ts';
import { brief } from '../wire/payloads.ts';
import { CLEAR, type Memo, type StatusMemo } from '../wire/protocol.ts';
import { thisExecution } from './budget.ts';
import type { Execution } from './execution.ts';
import { settings } from './settings.ts';
import { sinks } from './sinks.ts';
import { ERROR_BYTES, Trail } from './trail.ts';
import type { Chore } from './turns.ts';

/** The others come into view as these are repaired. */
const MOST_INCIDENTS_SHOWN = 50;

/** The memo is part of the mutable state, and the server terminates a workflow whose memo passes 2 MiB. */
const MOST_FIELD_BYTES = 256_000;

const typeAndStatus = ({ type, status }: Problem): Problem => ({ type, status });

function inTheClear(standing: StatusMemo): unknown {
  if (!settings.encodes) return standing;
  const { metadata, data } = payloadConverter.toPayload(standing);
  return RawValue.fromPayload({ data, metadata: { ...metadata, [CLEAR]: new Uint8Array() } });
}

/** Puts into the history what `show` and `list` need, so that they work with no worker running. */
export class Journal implements Chore {
  readonly trail = new Trail();
  private incidentsChanged = false;
  private recordedFlags: string;

  constructor(private readonly execution: Execution) {
    this.recordedFlags = this.flags;
  }

  add(entry: Entry): void {
    this.trail.add(entry);
    if (entry.t !== 'note') return;
    this.incidentsChanged ||= entry.note.kind === 'incident' || entry.note.kind === 'incident-closed';
    if (entry.note.kind !== 'task') this.log(entry);
  }

  /** For the worker's log alone. */
  log(...entries: Entry[]): void {
    if (settings.verbose || entries.some(isAlwaysLogged)) sinks.log(this.execution.run.info.id, entries);
  }

  ended(ending: Ending): void {
    const { id, workflow, startedAt } = this.execution.run.info;
    const { status } = ending;
    const error = status === 'completed' ? undefined : brief(ending.error, ERROR_BYTES);
    sinks.ended(id, { workflow, status, error, took: Date.now() - startedAt });
  }

  /** Not during an errand, whose timing a replay does not repeat. */
  get isDue(): boolean {
    if (this.execution.errands.isBusy) return false;
    return this.trail.isWorthARecord || this.incidentsChanged || this.flags !== this.recordedFlags;
  }

  perform(standing?: StatusMemo, more?: Memo): void {
    const room = { bytes: MOST_FIELD_BYTES, owner: thisExecution() };
    const large = Object.entries({ unwindTrail: this.trail.take() ?? [], ...more });
    upsertMemo({
      ...this.memo(standing),
      ...Object.fromEntries(large.map(([key, value]) => [key, within(room, value)])),
    });
    this.incidentsChanged = false;
    this.recordedFlags = this.flags;
  }

  memo(more?: StatusMemo): Record<string, unknown> {
    const { run, suspended } = this.execution;
    const { id, workflow, startedAt } = run.info;
    const { ending, committed } = run.state;
    const all = run.state.incidents.filter(({ quiet }) => !quiet);
    const incidents = all
      .toSorted((one, other) => Number(other.holds ?? false) - Number(one.holds ?? false))
      .slice(0, MOST_INCIDENTS_SHOWN)
      .map((incident) => ({ ...incidentView(incident), error: brief(incident.error, ERROR_BYTES) }));
    const standing: StatusMemo = {
      startedAt,
      suspended,
      committed,
      undoing: this.isUndoing,
      retrying: this.retrying,
      incidents: incidents.map((view) => ({ ...view, error: typeAndStatus(view.error), idempotencyKey: undefined })),
      error: ending?.status === 'faulted' ? typeAndStatus(ending.error) : undefined,
      of: this.execution.isRepair ? { id, workflow, status: ending!.status, repairing: !run.isResumable } : undefined,
      ...more,
    };
    return { unwind: inTheClear(standing), unwindIncidents: incidents };
  }

  private get isUndoing(): boolean {
    const { run } = this.execution;
    return run.undoing > 0 || run.state.failing !== undefined;
  }

  private get retrying(): StatusMemo['retrying'] {
    return Object.values(this.execution.run.state.retrying ?? {}).sort((one, other) => one.since - other.since)[0];
  }

  private get flags(): string {
    const { run, suspended, isRepair } = this.execution;
    return [suspended, this.isUndoing, run.state.committed, isRepair && run.isResumable, this.retrying?.task].join();
  }
}
