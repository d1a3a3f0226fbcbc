import { CancellationScope, sleep } from '@temporalio/workflow';
import type { Scope } from '../../../core/scope.ts';
import { summaryOfTimer } from '../wire/protocol.ts';
import type { Execution } from './execution.ts';

/** Returns the way to cancel it. One with a `summary` is the run's own, and is shown. */
export function startTimer(
  shield: CancellationScope,
  milliseconds: number,
  fire: () => void,
  summary?: string,
): () => void {
  const scope = new CancellationScope({ cancellable: true, parent: shield });
  let isCancelled = false;
  scope
    .run(() => sleep(milliseconds, { summary }))
    .then(
      () => isCancelled || fire(),
      () => {},
    );
  return () => {
    isCancelled = true;
    scope.cancel();
  };
}

/** A run's timers, which keep their deadlines across a restart. */
export class Timers {
  private readonly running = new Map<string, number>();
  /** Those that came due while the run was suspended. */
  private readonly held: (() => void)[] = [];

  constructor(
    private readonly execution: Execution,
    private readonly inherited: Record<string, number> = {},
  ) {}

  get deadlines(): Record<string, number> {
    return Object.fromEntries(this.running);
  }

  sleep(id: string, milliseconds: number, scope: Scope): Promise<boolean> {
    if (scope.cancelled) return Promise.resolve(false);
    const { execution, inherited } = this;
    const now = Date.now();
    const until = Object.hasOwn(inherited, id) ? inherited[id]! : now + milliseconds;
    delete inherited[id];
    this.running.set(id, until);
    const entry = { t: 'timer', id, at: now, duration: milliseconds, until } as const;
    const summary = summaryOfTimer(id);
    // `show` pairs a retry's timer with the note before it.
    const isNoted = summary !== id || id.endsWith(':retry');
    if (isNoted) execution.journal.add(entry);
    execution.journal.log(entry);
    return new Promise((resolve) => {
      let isOver = false;
      const end = (fired: boolean) => {
        isOver = true;
        this.running.delete(id);
        resolve(fired);
      };
      const fire = () => {
        if (execution.suspended) this.held.push(fire);
        else if (!isOver) end((forget(), true));
      };
      const cancel = startTimer(execution.shield, until - now, () => execution.turns.add(fire), summary);
      const forget = scope.onCancel(() => {
        if (isNoted) execution.journal.add({ t: 'timer-stopped', id });
        cancel();
        end(false);
      });
    });
  }

  resume(): void {
    for (const fire of this.held.splice(0)) this.execution.turns.add(fire);
  }
}
