import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import type { RunEvent } from '../../../core/state.ts';
import { definitionOf, programOf } from '../../../dsl/program.ts';
import type { Agenda } from '../../../store/rows.ts';
import type { StagedRow, Transactions } from '../../../store/transactions.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import type { BackgroundWork } from '../events/background-task.ts';
import { refuseIfStoredDiffers } from '../running/known-id.ts';
import type { Messenger } from '../running/messenger.ts';
import { publishEffect } from '../running/run-effects.ts';
import type { Runtime } from '../running/runtime.ts';
import type { Starter } from '../running/starter.ts';
import { Records } from '../storage/records.ts';
import { openStaged, type StagedStart } from './staging.ts';

const ROWS_AT_ONCE = 100;
const RETRY_UNREADABLE_AFTER = 10_000;

/** `code` is absent for a TypeScript workflow that this process does not have. */
type Start = { id: number; run: string; start: StagedStart; code: LoadedWorkflow | undefined };
type Request = Start | { id: number; run: string | null; event: RunEvent };

/**
 * Gives staged rows their effect, in order. Any number of processes may do so at once: a start can be repeated, and a
 * message or an event is delivered only by the commit that removes its row. A start's row stays until the run has made
 * its first move, so whoever finds no row knows that the run is listening.
 */
export class StagedMover implements BackgroundWork {
  /** Whether this process has staged anything. Its later calls must then see what it has committed. */
  hasStaged = false;
  private current: Promise<void> | undefined;
  private next: Promise<void> | undefined;
  private agenda: Agenda | undefined;
  private movedFor: Agenda | undefined;
  /** The rows that are left for another process, or for later, each with its run. */
  private readonly passedOver = new Map<number, string | null>();
  private retryAt = 0;
  private loggedError: string | undefined;
  /** The runtime's own would wait for this mover whenever a run is not found. */
  private readonly records: Records;

  constructor(
    private readonly runtime: Runtime,
    private readonly transactions: Transactions,
    private readonly starter: Starter,
    private readonly messenger: Messenger,
  ) {
    this.records = new Records(runtime.store, runtime.records.sealer);
  }

  /** A process that only looks at runs does not write unasked. */
  isDue(agenda: Agenda): boolean {
    this.agenda = agenda;
    return agenda.hasStaged && agenda !== this.movedFor && (this.runtime.resume || this.hasStaged);
  }

  async step(): Promise<boolean> {
    this.movedFor = this.agenda;
    await this.move();
    return false;
  }

  /** Resolves when the rows that were committed before this call have had their effect. Callers share a round. */
  move(): Promise<void> {
    if (!this.current) return (this.current = this.moveAll().finally(() => (this.current = undefined)));
    const again = () => ((this.next = undefined), this.move());
    return (this.next ??= this.current.then(again, again));
  }

  /** Rows commit out of order, so each round begins at the lowest number. It leaves later rows to the next round. */
  private async moveAll(): Promise<void> {
    if (performance.now() >= this.retryAt) this.passedOver.clear();
    for (let after = 0, last = Infinity; after < last;) {
      const rows = await this.transactions.staged(after, ROWS_AT_ONCE, [...this.passedOver.keys()]);
      if (rows.length === 0) return;
      last = Math.min(last, rows[0]!.last);
      after = rows.at(-1)!.id;
      const group: Request[] = [];
      for (const request of await this.openAll(rows)) {
        // A run must not get an event that was published before its start.
        if ('start' in request && group.some(({ run }) => run === null)) await this.apply(group.splice(0));
        group.push(request);
      }
      await this.apply(group);
    }
  }

  private async apply(requests: Request[]): Promise<void> {
    const { runtime, records } = this;
    if (requests.length === 0) return;
    await Promise.all(requests.filter((request) => 'start' in request).map((start) => this.start(start)));
    const effectOf = (run: string | null, event: RunEvent) =>
      run === null
        ? publishEffect(runtime, event, { isEmitted: false })
        : records.commandEffect(run, { kind: 'event', event, sentAt: runtime.time.now() });
    const rows = await Promise.all(
      requests.map(async (request) => ({
        id: request.id,
        effect: 'event' in request ? await effectOf(request.run, request.event) : undefined,
      })),
    );
    const reached = await runtime.committer.apply({ kind: 'apply-staged', rows });
    // The commands are stored, so if waking fails the scheduler finds them.
    this.messenger.wake(reached).catch(() => {});
  }

  private async start({ run, start, code }: Start): Promise<void> {
    if (await this.starter.startStaged(run, start, code)) return;
    try {
      await refuseIfStoredDiffers(this.records, run, start);
    } catch (error) {
      if (!(error instanceof EngineError) || error.code === 'unavailable' || error.code === 'not-found') throw error;
      const message = `a transaction that started this run was committed, and started nothing: ${error.message}`;
      this.runtime.log({ at: new Date().toISOString(), level: 'error', run, message });
    }
  }

  /** Leaves out the rows that this process cannot read, and those that follow such a row to the same run. */
  private async openAll(rows: StagedRow[]): Promise<Request[]> {
    const opened = await Promise.allSettled(rows.map((row) => this.open(row)));
    if (opened.some(({ status }) => status === 'rejected')) await this.records.sealer.check();
    const heldUp = new Set(this.passedOver.values());
    return rows.flatMap(({ id, run }, index) => {
      const result = opened[index]!;
      if (result.status === 'fulfilled' && (run === null || !heldUp.has(run))) return result.value;
      if (result.status === 'rejected') this.logUnreadable(result.reason);
      if (this.passedOver.size === 0) this.retryAt = performance.now() + RETRY_UNREADABLE_AFTER;
      this.passedOver.set(id, run);
      heldUp.add(run);
      return [];
    });
  }

  private async open({ id, run, stored }: StagedRow): Promise<Request> {
    const request = await openStaged(this.records.sealer, run, stored);
    if ('event' in request) return { id, run, ...request };
    return { id, run: run!, ...request, code: this.codeFor(request.start) };
  }

  private codeFor({ workflow: name, file }: StagedStart): LoadedWorkflow | undefined {
    const loaded = this.runtime.workflows.get(name);
    if (loaded && loaded.pinned?.hash === file?.hash) return loaded;
    if (!file) return undefined;
    const definition = definitionOf(file.hash, file.pinned);
    return { name, program: programOf(definition), pinned: { hash: file.hash, definition } };
  }

  private logUnreadable(error: unknown): void {
    const message = `${messageOf(error)}. It is kept for a process that can read it`;
    if (message !== this.loggedError && this.passedOver.size === 0)
      this.runtime.log({ at: new Date().toISOString(), level: 'error', message });
    if (this.passedOver.size === 0) this.loggedError = message;
  }
}
