import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import { CommitInDoubt, Fenced, type Store } from '../../../store/store.ts';
import type {
  BatchResult,
  Commit,
  CommitResult,
  Effect,
  EffectOf,
  EffectResult,
  RunBatch,
} from '../../../store/writes.ts';
import { Backoff } from '../../shared/backoff.ts';

/** A run's journal. It is asked for its write at the last moment, so that all the run did meanwhile goes into one. */
export interface Writer {
  takeWrite(): Write | undefined;
  /** A commit has failed. Returns true if the writer gives up. Otherwise its write is tried until it succeeds. */
  giveUp(error: Error): boolean;
}

/** One run's part of a commit. */
export interface Write {
  readonly writer: Writer;
  /** Encodes the write. It is called again after a failure. Undefined if there is nothing to store. */
  seal(): RunBatch | undefined | Promise<RunBatch>;
  /** There is no result if there was nothing to store. */
  committed(result: BatchResult | undefined): void;
}

/** A caller who waits for an effect, or with no effect only for the commit. */
interface Call {
  effect?: Effect;
  /** Gives the effect when the group is formed. */
  build?(): Effect;
  resolve(result: never): void;
  reject(error: Error): void;
}

/** The writes and calls that share a transaction. */
interface Group {
  writes: Write[];
  calls: Call[];
}

/** A group as the store gets it. `batches` has a place for each write. */
interface SealedGroup {
  commit: Commit;
  batches: (RunBatch | undefined)[];
}

const FIRST_RETRY = 50;
const LONGEST_RETRY = 2000;

/** Group commit: the writes of all runs in one turn of the event loop share a transaction, and so one wait for the disk. */
export class Committer {
  private writers: Writer[] = [];
  private calls: Call[] = [];
  private flushing: Promise<void> | undefined;
  private number = 0;
  private failing = false;
  private isClosing = false;
  private isDraining = false;
  private gaveUp = false;

  constructor(
    private readonly store: Store,
    private readonly hooks: { onCommit(): void; onError(error: Error): void },
  ) {}

  /** Whether runs are waiting for a commit that has failed. */
  get isFailing(): boolean {
    return this.failing;
  }

  get isIdle(): boolean {
    return this.flushing === undefined;
  }

  add(writer: Writer): void {
    this.writers.push(writer);
    this.flushing ??= this.flushSoon();
  }

  /** Resolves when the effect is durable. If the commit fails it rejects, since a caller would rather know than wait. */
  apply<Kind extends Effect['kind']>(effect: EffectOf<Kind> & { kind: Kind }): Promise<EffectResult<Kind>> {
    return this.call(effect as Effect);
  }

  /** Like `apply`, for an effect that is built at the last moment, so that it covers all that happens until then. */
  applyLatest<Kind extends Effect['kind']>(build: () => EffectOf<Kind> & { kind: Kind }): Promise<EffectResult<Kind>> {
    return this.call(undefined, build as () => Effect);
  }

  /** Resolves when all that runs have done so far is durable. */
  flushed(): Promise<void> {
    return this.call(undefined);
  }

  /** From now on no caller waits for a commit that is in doubt, since the database may never say what came of it. */
  beginClosing(): void {
    this.isClosing = true;
  }

  /** Resolves when nothing is left to write. From now on a commit that fails is dropped, as a crash would drop it. */
  async drain(): Promise<void> {
    this.isDraining = true;
    while (this.flushing && !this.gaveUp) await this.flushing;
  }

  private call<Result>(effect: Effect | undefined, build?: () => Effect): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.gaveUp) throw new EngineError('unavailable', 'the engine is closed');
      this.calls.push({ effect, build, resolve, reject });
      this.flushing ??= this.flushSoon();
    });
  }

  private flushSoon(): Promise<void> {
    return new Promise((resolve) => setImmediate(() => resolve(this.flush())));
  }

  private async flush(): Promise<void> {
    const group: Group = { writes: [], calls: this.calls.splice(0) };
    for (const writer of this.writers.splice(0)) {
      const write = writer.takeWrite();
      if (write) group.writes.push(write);
    }
    for (const call of group.calls) call.effect ??= call.build?.();
    const done = await this.commit(group);
    // `flushing` stays set, so nothing that follows the lost writes is ever written.
    if (!done) return void (this.gaveUp = true);
    this.flushing = this.writers.length + this.calls.length > 0 ? this.flushSoon() : undefined;

    const { sealed, result } = done;
    let [batch, effect] = [0, 0];
    for (const [index, write] of group.writes.entries())
      write.committed(sealed.batches[index] && result.batches[batch++]);
    for (const call of group.calls) call.resolve((call.effect && result.effects[effect++]) as never);
  }

  /** Tries until the group is committed, and takes out of it those who give up. Undefined if it was dropped. */
  private async commit(group: Group): Promise<{ sealed: SealedGroup; result: CommitResult } | undefined> {
    const backoff = new Backoff(FIRST_RETRY, LONGEST_RETRY);
    let sealed: SealedGroup | undefined;
    // While a commit may have been made, it is repeated unchanged, and nobody in it is told that it failed.
    let isInDoubt = false;
    for (;;) {
      try {
        if (!sealed || !isInDoubt) sealed = await this.seal(group);
        const result = await this.send(sealed.commit);
        this.failing = false;
        return { sealed, result };
      } catch (cause) {
        const error = this.explain(cause);
        isInDoubt = !(error instanceof Fenced) && (isInDoubt || error instanceof CommitInDoubt);
        // The runs of a session that has ended were dropped with it, and the callers' effects need no owner.
        if (error instanceof Fenced && sealed?.commit.owner !== this.store.session?.owner) continue;
        if (!isInDoubt || this.isDraining) this.giveUp(group, error);
        // The calls stay in the group, which must match the commit that is repeated.
        else if (this.isClosing) for (const call of group.calls) call.reject(error);
        const wasFailing = this.failing;
        this.failing = group.writes.length + group.calls.length > 0;
        if (this.failing) this.refuseWaiting(group, error);
        if (this.failing && !wasFailing) this.hooks.onError(error);
        if (this.isDraining && (this.failing || isInDoubt)) return undefined;
        if (this.failing) await sleep(backoff.fail());
      }
    }
  }

  private async seal({ writes, calls }: Group): Promise<SealedGroup> {
    // The session may end while a codec works, and its runs' writes must not go under the next one.
    const owner = this.store.session?.owner;
    const sealing = writes.map((write) => write.seal());
    // Promises are slow enough to matter here, and only a codec makes any.
    const isSlow = sealing.some((batch) => batch instanceof Promise);
    const batches = isSlow
      ? await Promise.all(sealing.map(async (batch) => batch))
      : (sealing as SealedGroup['batches']);
    const commit = {
      number: ++this.number,
      owner,
      batches: batches.filter((batch) => batch !== undefined),
      effects: calls.flatMap(({ effect }) => effect ?? []),
    };
    return { commit, batches };
  }

  private async send(commit: Commit): Promise<CommitResult> {
    if (commit.batches.length + commit.effects.length === 0) return { batches: [], effects: [] };
    const result = await this.store.commit(commit);
    this.hooks.onCommit();
    return result;
  }

  private giveUp(group: Group, error: Error): void {
    for (const call of group.calls.splice(0)) call.reject(error);
    group.writes = group.writes.filter(({ writer }) => !writer.giveUp(error));
  }

  /** Callers who are waiting behind a failing commit hear of the failure too. */
  private refuseWaiting({ writes }: Group, error: Error): void {
    const inGroup = new Set(writes.map(({ writer }) => writer));
    for (const call of this.calls.splice(0)) call.reject(error);
    this.writers.push(...this.writers.splice(0).filter((writer) => inGroup.has(writer) || !writer.giveUp(error)));
  }

  private explain(cause: unknown): EngineError {
    if (cause instanceof EngineError) return cause;
    return new EngineError('unavailable', `the database ${this.store.name} cannot be used: ${messageOf(cause)}`, {
      cause,
    });
  }
}
