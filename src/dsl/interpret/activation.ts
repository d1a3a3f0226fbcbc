import { keepsDataExact } from '../../core/exact-data.ts';
import { type Failure, standardFailure } from '../../core/failure.ts';
import { type Json, type JsonObject, member } from '../../core/json.ts';
import { type Key, keyOf } from '../../core/keys.ts';
import type { Place } from '../../core/place.ts';
import type { StepPolicy } from '../../core/policy.ts';
import type { Problem, StandardError } from '../../core/problem.ts';
import type { CoreRun } from '../../core/run.ts';
import { secretReference } from '../../core/secrets.ts';
import type { RunInfo, UndoPlan } from '../../core/state.ts';
import { VERSION } from '../../core/version.ts';
import type { Environment } from '../../jq/index.ts';
import type { Settings } from '../definition.ts';
import type { Barrier } from './barrier.ts';
import type { ExtendedFrame } from './extensions.ts';
import type { Task } from './task.ts';

/** What tasks inherit from those around them. */
export interface Context {
  readonly run: CoreRun;
  readonly settings: Settings;
  /** The run that the tasks were written for. It is another run's in an undo that a child handed over. */
  readonly origin: { info: RunInfo; state: { context: Json } };
  /** Loop items, caught errors and `$undo`. */
  readonly variables: JsonObject;
  /** The error that a `catch.do` is handling, which becomes the cause of a `raise`. */
  readonly handling?: Problem;
  /** Whether a `catch` around here could take this error. */
  readonly mayCatch?: (error: Problem) => boolean;
  /** The tasks of an extension are not extended. */
  readonly inExtension?: boolean;
  /** The barrier of the enclosing concurrent loop. */
  readonly barrier?: Barrier;
  /** The settings that a function call passes to the steps inside the function. */
  readonly inherited?: { policy: StepPolicy; statuses?: Json; key?: { position: string; key: Key }; undo?: UndoPlan };
}

/** A task's progress, which is saved in the run's state. The form of `inner` depends on the kind of task. */
export interface TaskFrame {
  startedAt: number;
  /** After `input.from`. Absent until the task has got that far. */
  input?: Json;
  inner?: unknown;
  /** Where the undos of a final task begin. */
  mark?: number;
  extended?: ExtendedFrame;
}

function dateTime(milliseconds: number): Json {
  return {
    iso8601: new Date(milliseconds).toISOString(),
    epoch: { seconds: Math.floor(milliseconds / 1000), milliseconds },
  };
}

/** One visit to a task, and all that its expressions can read. */
export class Activation implements Environment {
  rawOutput: Json = null;
  output: Json = null;
  /** Set by a `switch` or a `catch` that decides where to go. */
  next: string | undefined;
  businessKey: Key | undefined;
  /** The task's own work has succeeded, whatever follows. */
  performed = false;
  /**
   * What a called function threw after its work had succeeded. It is rethrown once the caller's `undo` and `commit`
   * have been applied.
   */
  postponed: { thrown: unknown } | undefined;

  constructor(
    readonly task: Pick<Task, 'name' | 'pointer' | 'definition' | 'authorization'>,
    readonly context: Context,
    readonly position: string,
    readonly rawInput: Json,
    readonly frame: TaskFrame,
  ) {}

  get run(): CoreRun {
    return this.context.run;
  }

  get input(): Json {
    return this.frame.input === undefined ? this.rawInput : this.frame.input;
  }

  get key(): Key {
    const inherited = this.context.inherited?.key;
    return this.businessKey ?? (inherited?.position === this.position ? inherited.key : this.run.keyAt(this.position));
  }

  get secretTag(): string {
    return `${this.context.origin.info.nonce}:secrets`;
  }

  /** The same activation with more variables, for inner expressions and tasks. */
  withVariables(variables: JsonObject, changes?: Partial<Context>): Activation {
    const context = { ...this.context, ...changes, variables: { ...this.context.variables, ...variables } };
    return new Activation(this.task, context, this.position, this.rawInput, this.frame);
  }

  /** The state of this kind of task: what it had before a restart, or else a new one. */
  state<State>(initial: () => State): State {
    return (this.frame.inner ??= initial()) as State;
  }

  below(place: Place, part: string): Place {
    return { ...place, position: `${this.position}/${part}` };
  }

  now(): number {
    return this.run.host.now();
  }

  keepsDigits(): boolean {
    return keepsDataExact(this.run.host);
  }

  variable(name: string): Json {
    const bound = member(this.context.variables, name);
    if (bound !== undefined) return bound;
    const { origin, settings } = this.context;
    switch (name) {
      case 'context':
        return origin.state.context;
      case 'input':
        return this.input;
      case 'output':
        return this.output;
      case 'task':
        return this.descriptor();
      case 'workflow':
        return {
          id: origin.info.id,
          definition: settings.pinned.source,
          input: origin.info.input,
          startedAt: dateTime(origin.info.startedAt),
          ...(settings.hasSchedule && { scheduledAt: dateTime(origin.info.scheduledAt ?? origin.info.startedAt) }),
        };
      case 'runtime':
        return { name: 'Unwind', version: VERSION, metadata: {} };
      case 'secrets':
        return Object.fromEntries(
          settings.secrets.map((secret) => [secret, secretReference(this.secretTag, { path: [secret] })]),
        );
      case 'authorization':
        return this.task.authorization?.(this.input, this.withVariables({ authorization: null })) ?? null;
      default:
        return null;
    }
  }

  variables(names: Iterable<string>): JsonObject {
    return Object.fromEntries(Array.from(names, (name) => [name, this.variable(name)]));
  }

  private descriptor(): Json {
    const { name, pointer, definition } = this.task;
    return {
      name,
      reference: pointer,
      definition,
      input: this.rawInput,
      output: this.rawOutput,
      startedAt: dateTime(this.frame.startedAt),
      idempotencyKey: keyOf(this.key.seed),
    };
  }

  exportContext(context: Json): void {
    this.context.origin.state.context = context;
  }

  failure(name: StandardError, detail: string): Failure {
    return standardFailure(name, detail, { instance: this.task.pointer });
  }

  /** Turns a RangeError from `convert`, which rejects an expression's result, into an `expression` failure. */
  converting<Result>(convert: () => Result): Result {
    try {
      return convert();
    } catch (error) {
      throw error instanceof RangeError ? this.failure('expression', error.message) : error;
    }
  }
}

/** For expressions that are evaluated when a file is loaded. They can name `$secrets`, and nothing of a run. */
export function loadTimeActivation(settings: Settings, nonce: string, now: number): Activation {
  const info = { id: '', workflow: '', nonce, input: null, startedAt: now };
  const run = { host: { now: () => now } } as CoreRun;
  const context = { run, settings, origin: { info, state: { context: {} } }, variables: {} };
  return new Activation({ name: '', pointer: '/', definition: null }, context, '', null, { startedAt: now });
}
