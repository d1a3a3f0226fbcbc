import { workflowInfo } from '@temporalio/workflow';
import { parseRecord, stringifyRecord } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import type { RunState, Undo } from '../../../core/state.ts';
import { sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import type { PayloadRef } from '../wire/protocol.ts';
import type { Runner } from './errands.ts';

/** A state may be larger than a history can be, so beyond this many bytes the history only refers to what is recalled. */
const MOST_RECALLED = 2_000_000;

/** What a run has put with keepers: the older parts of its undo stack, and whatever was too large to pass on. */
export class Parcels {
  /** The keepers of each segment, by its reference. */
  segments: Record<string, string[]> = {};
  private readonly unstored = new Map<string, Undo[]>();
  /** Those that have been read, and that only a replay of this execution may need. */
  private readonly read: string[] = [];

  constructor(private readonly errands: Runner) {}

  /** For a value that shares its payloads with `beside`. */
  async pack<Value>(value: Value, beside: unknown): Promise<PayloadRef<Value>> {
    if (sizeOf([value, beside]) <= WIRE_LIMIT) return { value };
    return { kept: await this.errands.run('keep', stringifyRecord(value)) };
  }

  /** A replay reads the keepers that the history refers to, so a workflow that outlives their release needs it `whole`. */
  async unpack<Value>(parcel: PayloadRef<Value>, { whole = false } = {}): Promise<Value> {
    if ('value' in parcel) return parcel.value;
    let text = '';
    for (const keeper of parcel.kept)
      text += await this.errands.fetch('recall', keeper, !whole && workflowInfo().historySize > MOST_RECALLED);
    this.read.push(...parcel.kept);
    return parseRecord<Value>(text);
  }

  addSegment(undos: Undo[]): Json {
    const reference = String(undos.at(-1)!.order);
    this.unstored.set(reference, undos);
    return reference;
  }

  takeSegment(reference: string): Promise<Json> {
    const kept = this.segments[reference]!;
    delete this.segments[reference];
    return this.unpack({ kept });
  }

  /** Before an execution closes: lets go of what `state` does not refer to, and stores the segments that are new. */
  async tidy({ segments }: Pick<RunState, 'segments'>): Promise<void> {
    const standing = new Set(segments.map(({ reference }) => reference));
    for (const reference of Object.keys(this.segments)) if (!standing.has(reference)) this.letGo(reference);
    const needed = new Set(Object.values(this.segments).flat());
    const needless = this.read.splice(0).filter((keeper) => !needed.has(keeper));
    if (needless.length > 0) await this.errands.run('release', needless);
    for (const [reference, undos] of this.unstored)
      this.segments[reference] = await this.errands.run('keep', stringifyRecord(undos));
    this.unstored.clear();
  }

  private letGo(reference: string): void {
    this.read.push(...this.segments[reference]!);
    delete this.segments[reference];
  }
}
