import type { CommitThread } from './commit-thread.ts';
import { Pressure } from './pressure.ts';
import type { Parcel } from './run-change.ts';
import { type PlainWrite, prepare, type Write, type Writer } from './write.ts';

/** Writes come back in parcels, so that some runs work here while those of other parcels wait for the disk. */
const LARGEST_PARCEL = 50;

function parcelOf(writes: PlainWrite[]): Parcel {
  const parcel: Parcel = [];
  for (const write of writes) parcel.push(...write.change());
  return parcel;
}

/** Hands writes to a second thread while that is worthwhile, and keeps count of those that are away. */
export class Offload {
  readonly pressure = new Pressure();
  /** The thread did not make these. They go first into the next commit here, where errors are reported and waited out. */
  readonly refused: Write[] = [];
  private readonly parcels = new Set<Promise<unknown>>();
  private readonly committed: Write[][] = [];
  private away = 0;
  private thread: CommitThread | undefined;
  private isOff = false;

  constructor(
    private readonly startThread: () => CommitThread | undefined,
    private readonly onReturn: () => void,
  ) {}

  /** Whether any write is on the thread, or has yet to hear of its commit. */
  get isBusy(): boolean {
    return this.away > 0;
  }

  get hasCommitted(): boolean {
    return this.committed.length > 0;
  }

  /** It starts the thread when that is first wanted, and says no until it is ready. */
  accepts(writers: Writer[]): boolean {
    if (this.isOff || this.refused.length > 0 || !this.pressure.isHigh(writers.length + this.away)) return false;
    if (!writers.every(({ isPlain }) => isPlain)) return false;
    this.thread ??= this.startThread();
    this.isOff = this.thread === undefined;
    return this.thread?.isReady === true;
  }

  send(writes: PlainWrite[]): void {
    this.away += writes.length;
    const size = Math.min(LARGEST_PARCEL, Math.ceil(this.away / 2));
    for (let first = 0; first < writes.length; first += size) {
      const parcel: Promise<unknown> = this.commit(writes.slice(first, first + size)).then(() =>
        this.parcels.delete(parcel),
      );
      this.parcels.add(parcel);
    }
  }

  /** The oldest parcel that is on disk, or else nothing. */
  takeCommitted(): Write[] {
    const writes = this.committed.shift() ?? [];
    this.away -= writes.length;
    return writes;
  }

  /** Resolves when every parcel is back, and the thread has let go of the database. */
  async close(): Promise<void> {
    this.isOff = true;
    await Promise.all(this.parcels);
    await this.thread?.close();
  }

  private async commit(writes: PlainWrite[]): Promise<void> {
    const send = () => this.thread!.commit(parcelOf(writes));
    let reply;
    try {
      reply = await (prepare(writes)?.then(send) ?? send());
    } catch {
      // A codec has failed, and will be asked again.
    }
    if (reply) {
      reply.keys.forEach((key, index) => writes[index]!.applied(key));
      this.pressure.record(writes.length, reply.took);
      this.committed.push(writes);
    } else {
      this.refused.push(...writes);
      this.away -= writes.length;
    }
    this.onReturn();
  }
}
