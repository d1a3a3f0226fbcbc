import { CancellationScope, condition, sleep, workflowInfo } from '@temporalio/workflow';
import { parseRecord, stringifyRecord } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import type { RunState, Undo } from '../../../core/state.ts';
import type { BlobOwner } from '../wire/overflow.ts';
import { sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import type { PayloadRef } from '../wire/protocol.ts';
import { SystemActivityRunner } from './system-activities.ts';

/** A state may be larger than a history can be, so beyond this many bytes of history a blob is read by reference. */
const MOST_BYTES_COPIED = 2_000_000;
/** Milliseconds between a blob workflow's checks of its owner. Each is billed and adds events, so they grow rare. */
const WAIT = { first: 600_000, factor: 4, longest: 30 * 86_400_000 };

/** What a workflow has stored in blob workflows: older segments of its undo stack, and values too large for a payload. */
export class Blobs {
  private stored: Record<string, string[]> = {};
  private readonly unstored = new Map<string, Undo[]>();
  /** The blob workflows that have been read. Only a replay of this execution may need them again. */
  private readonly read: string[] = [];

  constructor(private readonly system: SystemActivityRunner) {}

  /** The ids of the blob workflows that hold each segment, by the segment's reference. */
  get segments(): Readonly<Record<string, string[]>> {
    return this.stored;
  }

  inheritSegments(segments: Record<string, string[]> = {}): void {
    this.stored = segments;
  }

  /** Stores `value` in blob workflows, unless it fits in one message together with `beside`. */
  async pack<Value>(value: Value, beside: unknown): Promise<PayloadRef<Value>> {
    if (sizeOf([value, beside]) <= WIRE_LIMIT) return { value };
    return { kept: await this.system.runLocal('keep', stringifyRecord(value)) };
  }

  /** A replay reads the blobs that the history refers to. A workflow that outlives their release copies them in, with `whole`. */
  async unpack<Value>(packed: PayloadRef<Value>, { whole = false } = {}): Promise<Value> {
    if ('value' in packed) return packed.value;
    let text = '';
    for (const id of packed.kept)
      text += await this.system.runRegular('recall', id, !whole && workflowInfo().historySize > MOST_BYTES_COPIED);
    this.read.push(...packed.kept);
    return parseRecord<Value>(text);
  }

  addSegment(undos: Undo[]): Json {
    const reference = String(undos.at(-1)!.order);
    this.unstored.set(reference, undos);
    return reference;
  }

  takeSegment(reference: string): Promise<Json> {
    const kept = this.stored[reference]!;
    delete this.stored[reference];
    return this.unpack({ kept });
  }

  /** Before an execution closes: releases the blobs that `state` does not refer to, and stores the segments that are new. */
  async flush({ segments }: Pick<RunState, 'segments'>): Promise<void> {
    const inUse = new Set(segments.map(({ reference }) => reference));
    for (const reference of Object.keys(this.stored)) if (!inUse.has(reference)) this.dropSegment(reference);
    const needed = new Set(Object.values(this.stored).flat());
    const needless = this.read.splice(0).filter((id) => !needed.has(id));
    if (needless.length > 0) await this.system.runLocal('release', needless);
    for (const [reference, undos] of this.unstored)
      this.stored[reference] = await this.system.runLocal('keep', stringifyRecord(undos));
    this.unstored.clear();
  }

  private dropSegment(reference: string): void {
    this.read.push(...this.stored[reference]!);
    delete this.stored[reference];
  }
}

/**
 * A workflow that holds its first argument. With no owner it stays open until it is released. With an owner, it ends
 * after that execution has ended in any way, so the blob can be read for as long as the owner's history can.
 */
export function blobWorkflow(_: string, owner?: Omit<BlobOwner, 'taskQueue'> | string): Promise<void> {
  return CancellationScope.nonCancellable(async () => {
    // The blob of a task queue's settings has text as its second argument, which tests the codec's keys.
    if (typeof owner !== 'object') return condition(() => false);
    const system = new SystemActivityRunner();
    for (let wait = WAIT.first; ; wait = Math.min(wait * WAIT.factor, WAIT.longest)) {
      await sleep(wait);
      if (!(await system.runLocal('isInUse', owner))) return;
    }
  });
}
