import { EngineError } from '../../core/engine-error.ts';
import type { Backend } from '../../hosts/backend.ts';
import { describeProblem, type RunView, taskName } from '../../hosts/run-view.ts';
import { isInStep } from './scripted-steps.ts';
import { type ProcessSetup, SimulatedProcess } from './simulated-process.ts';

/** A step that is retried without limit would otherwise keep a test going for ever. */
const MOST_TIMERS = 1000;

const COMMANDS: readonly string[] = ['start', 'command', 'redrive', 'move'] satisfies (keyof Backend)[];
const WAITS: readonly string[] = ['ending', 'carryOn', 'update'] satisfies (keyof Backend)[];

function describeStatus({ status, error, pending: [step], waitingForLock: lock, tasks }: RunView): string {
  if (status === 'blocked') return `is blocked${error ? ` by ${describeProblem(error)}` : ''}`;
  if (lock) return `waits for the lock ${JSON.stringify(lock.key)}, held by the run ${JSON.stringify(lock.heldBy)}`;
  if (step?.lastError)
    return `is at attempt ${step.attempt} of ${taskName(step.task)}, after ${describeProblem(step.lastError)}`;
  return `is ${status}${tasks.length > 0 ? `, and the last task that it began is ${tasks.at(-1)!.name}` : ''}`;
}

/** Runs one simulated process at a time on an in-memory database. */
export class Simulation {
  /**
   * The host's methods. A command resolves once its immediate consequences have happened. A wait advances the clock
   * until it is over.
   */
  readonly backend = new Proxy({} as Backend, {
    get: (_, method: keyof Backend) => {
      if (method === 'staging') return undefined;
      if (method === 'close') return () => this.close();
      if (method === 'now' || method === 'isFailing') return () => this.process.host[method]();
      return async (...given: unknown[]) => {
        const { host } = this.process;
        const answer = Reflect.apply(host[method].bind(host), undefined, given) as Promise<unknown>;
        if (WAITS.includes(method)) await this.moveUntil(answer, given[0] as string);
        else if (COMMANDS.includes(method) && !isInStep()) await answer.then(() => this.advance(0));
        return answer;
      };
    },
  });

  constructor(
    private process: SimulatedProcess,
    private readonly setup: ProcessSetup,
  ) {}

  get now(): number {
    return this.process.time.now();
  }

  advance(milliseconds: number): Promise<void> {
    return this.process.runUntil(this.now + milliseconds);
  }

  async crash(downtime: number): Promise<void> {
    // Let the old host become idle, so that it writes nothing after the new host takes over.
    await this.advance(0);
    this.process.die(new EngineError('unavailable', 'the engine crashed first: ask again'));
    this.process = await new SimulatedProcess(this.process.db, this.setup, this.now + downtime).open();
    await this.advance(0);
  }

  private async moveUntil(answer: Promise<unknown>, id: string): Promise<void> {
    let isAnswered = false;
    let timers = 0;
    const answered = () => (isAnswered = true);
    answer.then(answered, answered);
    if (isInStep()) return;
    await this.process.runUntil(Infinity, () => isAnswered || timers++ === MOST_TIMERS);
    if (isAnswered) return;
    const status = describeStatus(await this.process.host.show(id));
    const why =
      timers > MOST_TIMERS
        ? `${MOST_TIMERS} timers have fired: use advance() to go further`
        : 'No timer is left that could move it on';
    throw new EngineError('conflict', `the run ${JSON.stringify(id)} ${status}. ${why}`);
  }

  /** Nothing here outlives the test, so nothing needs an orderly end. */
  private async close(): Promise<void> {
    const { process } = this;
    process.die(new EngineError('unavailable', 'the engine is closed'));
    await process.drain();
    process.db.close();
  }
}
