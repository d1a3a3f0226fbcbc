import { type Duration, toMilliseconds } from '../../core/duration.ts';
import type { Backend, LoadedWorkflow } from '../../hosts/backend.ts';
import { Engine } from '../../engine/engine.ts';
import { refuseUnknownOptions } from '../../engine/options.ts';
import type { RunHandle } from '../../engine/run-handle.ts';
import type { Call, Script } from './script.ts';

/** Declared again here so that the published types do not depend on SQLite's, which users need not install. */
interface Simulation {
  readonly backend: Backend;
  readonly now: number;
  advance(milliseconds: number): Promise<void>;
  crash(downtime: number): Promise<void>;
}

/**
 * An engine whose clock moves only in `advance`, and while a run's `result`, `carryOn` or `update` is awaited.
 * `openTestEngine` gives one.
 */
export class TestEngine extends Engine {
  readonly #simulation: Simulation;
  readonly #script: Script;

  constructor(
    simulation: Simulation,
    script: Script,
    workflows: ReadonlyMap<string, LoadedWorkflow>,
    onClosed: () => unknown,
  ) {
    super(simulation.backend, workflows, onClosed);
    this.#simulation = simulation;
    this.#script = script;
  }

  get now(): Date {
    return new Date(this.#simulation.now);
  }

  /** Every attempt of every step and undo so far, in the order that they started. */
  get calls(): Call[] {
    return [...this.#script.calls];
  }

  /** The attempts of the task or step of this name. */
  callsOf(name: string): Call[] {
    return this.calls.filter(({ task, step }) => task === name || step === name);
  }

  /** Moves the clock, and lets everything happen that is due on the way, in order. */
  async advance(duration: Duration): Promise<void> {
    return this.#simulation.advance(toMilliseconds(duration));
  }

  /** Kills the process with its attempts in flight, and after `downtime` has a new one carry the runs on. */
  async crash(options: { downtime?: Duration } = {}): Promise<void> {
    refuseUnknownOptions('crash', options, ['downtime']);
    return this.#simulation.crash(toMilliseconds(options.downtime ?? 0));
  }

  /** @internal */
  protected override handleOf(id: string): RunHandle {
    const handle = super.handleOf(id);
    const send = handle.send.bind(handle);
    handle.send = (signal) => send({ time: this.now.toISOString(), ...signal });
    return handle;
  }
}
