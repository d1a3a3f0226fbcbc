import type { Duration } from '../core/duration.ts';
import type { Json } from '../core/json.ts';
import type { LogLevel } from '../core/notes.ts';
import type { TagValues } from '../core/tags.ts';
import type { ReconcileOptions, StepOptions } from '../core/policy.ts';
import type { ReconcileQuestion } from '../core/reconcile.ts';
import type { UndoFacts } from '../core/unwind.ts';
import type { ResultOf, StartArguments, Workflow } from './define.ts';
import type { HandlerInput, HandlerOutput, Messages, NameIn, SignalData, Undeclared } from './messages.ts';
import type { Recorded, Whole } from './recorded.ts';

type AnyStep = (input: never, step: never) => unknown;
type StepName<Steps> = { [Name in keyof Steps]: Steps[Name] extends AnyStep ? Name : never }[keyof Steps] & string;
type InputOf<Step> = Step extends (input: infer Input, step: never) => unknown ? Input : never;
type OutputOf<Step> = Step extends (...parameters: never) => infer Output ? Whole<Awaited<Output>> : never;
type Facts<Input, Output> = UndoFacts<Recorded<Input>, Output>;

/** The steps that accept `Input`. */
type Accepting<Steps, Input> = {
  [Name in StepName<Steps>]: [Input] extends [InputOf<Steps[Name]>] ? Name : never;
}[StepName<Steps>];

type KeysOf<Union> = Union extends unknown ? keyof Union : never;

/** An answer needs an `output` unless the step can give null. `happened` is a boolean where the type was inferred. */
type IsAnswer<Answer, Output> = [Answer] extends [{ happened: boolean; output?: Output }]
  ? null extends Output
    ? true
    : 'output' extends KeysOf<Answer>
      ? true
      : false
  : false;

/** The steps that take a question about a call with `Input`, and answer with its `Output` or are untyped. */
type Reconciling<Steps, Input, Output> = {
  [Name in Accepting<Steps, ReconcileQuestion<Recorded<Input>>>]: Json extends OutputOf<Steps[Name]>
    ? Name
    : IsAnswer<OutputOf<Steps[Name]>, Output> extends true
      ? Name
      : never;
}[Accepting<Steps, ReconcileQuestion<Recorded<Input>>>];

/** With no `with`, the step receives the facts about what it undoes. */
type UndoCall<Steps, Input, Output> =
  | { step: Accepting<Steps, Facts<Input, Output>>; with?: undefined }
  | {
      [Name in StepName<Steps>]: {
        step: Name;
        with: (facts: Omit<Facts<Input, Output>, 'error'>) => InputOf<Steps[Name]>;
      };
    }[StepName<Steps>];

type Registered = 'success' | 'attempt';

export type UndoOptions<Steps, Input, Output, After extends Registered = Registered> = StepOptions & {
  /** `attempt`: registered before the step starts, for an effect that may have happened although the step failed. */
  after?: After;
  /** When the outcome is unknown, wait this long first, so that the undo cannot overtake a late effect. */
  settle?: Duration;
  /** `block`: if the undo fails for good, the undos after it wait for an operator. */
  onFailure?: 'continue' | 'block';
  /** The step that is asked, before any operator, whether this undo had its effect. */
  reconcile?: StepName<Steps> | { step: StepName<Steps> };
} & UndoCall<Steps, Input, After extends 'attempt' ? Output | null : Output>;

export interface CallOptions<Steps, Input, Output, After extends Registered = Registered> extends StepOptions {
  /** The step that takes this one back. `false`: it needs none, so an unknown outcome never calls for an operator. */
  undo?: false | Accepting<Steps, Facts<Input, Output>> | UndoOptions<Steps, Input, Output, After>;
  /** The step that is asked, before any operator, whether this call had its effect. */
  reconcile?: Reconciling<Steps, Input, Output> | (ReconcileOptions & { step: Reconciling<Steps, Input, Output> });
  /** The point of no return: success discards all earlier undos. */
  commit?: boolean;
  /** `key` is a business id to build the key from. `window` is how long the provider remembers a key (24 h), or `'forever'`. */
  idempotency?: { key?: string | number | bigint; window?: Duration };
}

type Call<Steps, Input, Output> = undefined extends Input
  ? <After extends Registered = 'success'>(
      input?: Input,
      options?: CallOptions<Steps, Input, Output, After>,
    ) => Promise<Output>
  : <After extends Registered = 'success'>(
      input: Input,
      options?: CallOptions<Steps, Input, Output, After>,
    ) => Promise<Output>;

type Calls<Steps> = {
  readonly [Name in StepName<Steps>]: Call<Steps, InputOf<Steps[Name]>, OutputOf<Steps[Name]>>;
};

type Factory<Steps> = { makeSteps: (setup: never) => Steps };

/** The steps that a factory from `defineSteps` makes, or that a module's default factory makes. */
type Made<Source> = Source extends Factory<infer Steps> | { default: Factory<infer Steps> } ? Awaited<Steps> : Source;

/** Some members of an event's data, at any depth. */
type Match<Data> = Data extends readonly unknown[]
  ? Data
  : Data extends object
    ? { [Name in keyof Data]?: Match<Data[Name]> }
    : Data;

export interface RunningScope<Result> extends Promise<Result> {
  /** Stops the scope's work and undoes it. The promise then rejects with `Cancelled`. */
  cancel(): void;
}

/**
 * All that a workflow can do. `Steps` is the type of the steps module, or of a factory from `defineSteps`. `Declared`
 * lists its `Messages`.
 */
export interface Run<Steps = Record<string, (input: unknown) => unknown>, Declared extends Messages = Undeclared> {
  readonly id: string;
  /**
   * The time that the run is for, in milliseconds since 1970: the one that `cron` or `every` gave, however late the run
   * started. For any other run it is the time of its start.
   */
  readonly scheduledAt: number;
  /** Unless its policy says otherwise, a step is retried until it succeeds or throws a Failure that is not retryable. */
  readonly steps: Calls<Made<Steps>>;

  sleep(duration: Duration): Promise<void>;
  /** Sleeps until a Date, ISO 8601 text or a time as `now` gives it: `await run.sleepUntil(invoice.dueAt)`. */
  sleepUntil(date: Date | string | number): Promise<void>;
  /** Waits until `condition` holds. Past `timeout` it throws a `timeout` Failure. */
  until(condition: () => boolean, options?: { timeout?: Duration }): Promise<void>;

  /**
   * Runs `body` as a scope: if it fails, times out or is cancelled, its steps settle and are undone before it throws.
   * Once a `final` scope has completed, no later failure or cancel undoes it:
   *
   *     await run.scope((run) => run.steps.charge(month, { undo: 'refund' }), { final: true });
   */
  scope<Result>(
    body: (run: Run<Steps, Declared>) => Promise<Result>,
    options?: { timeout?: Duration; final?: boolean },
  ): RunningScope<Result>;
  /** A scope that no cancel or outer timeout reaches. */
  shielded<Result>(body: (run: Run<Steps, Declared>) => Promise<Result>): Promise<Result>;
  /** The first branch to succeed. The others are stopped and undone. It fails only if all do, and undoes them. */
  race<Results extends unknown[]>(
    ...branches: { [Index in keyof Results]: (run: Run<Steps, Declared>) => Promise<Results[Index]> }
  ): Promise<Results[number]>;
  /**
   * A scope that calls `body` for each item, `concurrency` (10) at a time, and gives the results in the items' order:
   *
   *     const receipts = await run.map(sellers, (run, seller) => run.steps.pay(seller), { concurrency: 20 });
   */
  map<Item, Result>(
    items: Iterable<Item> & object,
    body: (run: Run<Steps, Declared>, item: Item, index: number) => Promise<Result>,
    options?: { concurrency?: number },
  ): Promise<Result[]>;
  /** Starts a detached child, which this run neither awaits, cancels nor undoes, and gives its id. */
  start<Given extends Workflow>(workflow: Given, ...rest: StartArguments<Given, { id?: string }>): Promise<string>;
  start(workflow: string, input?: unknown, options?: { id?: string }): Promise<string>;
  /** Runs another workflow. If it completes, its undos become this run's. `id` is as in `engine.start`. */
  child<Given extends Workflow>(
    workflow: Given,
    ...rest: StartArguments<Given, { id?: string; commit?: boolean }>
  ): Promise<ResultOf<Given>>;
  /** Runs a workflow of either language by its name, with no check of types. */
  child<Output = unknown>(
    workflow: string,
    input?: unknown,
    options?: { id?: string; commit?: boolean },
  ): Promise<Output>;

  /**
   * The data of the next signal of this type, however early it came. Past `timeout` it throws a `timeout` Failure.
   * With `match` it also takes a published event whose data has those values, even one from before this call:
   *
   *     await run.receive('paid', { match: { paymentId }, timeout: '1h' });
   */
  receive<Data = unknown, Type extends NameIn<Declared, 'signals'> = NameIn<Declared, 'signals'>>(
    type: Type,
    options?: {
      timeout?: Duration;
      where?: (data: SignalData<Declared, Type, Data>) => boolean;
      match?: object & NoInfer<Match<SignalData<Declared, Type, Data>>>;
    },
  ): Promise<SignalData<Declared, Type, Data>>;
  /** Publishes an event once, to other runs and the sink: `await run.emit({ type: 'order.paid', data: { orderId } })`. */
  emit(event: { type: string; data?: unknown; [attribute: string]: unknown }): Promise<void>;
  /** Handles every signal of this type from now on, and those that are waiting. */
  onSignal<Data, Type extends NameIn<Declared, 'signals'> = NameIn<Declared, 'signals'>>(
    type: Type,
    handler: (data: SignalData<Declared, Type, Data>) => unknown,
  ): void;
  /** `handler` only reads. */
  onQuery<Input, Name extends NameIn<Declared, 'queries'> = NameIn<Declared, 'queries'>>(
    name: Name,
    handler: (input: HandlerInput<Declared, 'queries', Name, Input>) => HandlerOutput<Declared, 'queries', Name>,
  ): void;
  /** The caller gets what `handler` returns, or the Failure that it throws. `validate` refuses by throwing, and only reads. */
  onUpdate<Input, Name extends NameIn<Declared, 'updates'> = NameIn<Declared, 'updates'>>(
    name: Name,
    handler: (input: HandlerInput<Declared, 'updates', Name, Input>) => HandlerOutput<Declared, 'updates', Name>,
    options?: { validate?: (input: HandlerInput<Declared, 'updates', Name, Input>) => void },
  ): void;

  /** Milliseconds since 1970, the same on replay. */
  now(): number;
  /** In [0, 1), the same on replay. */
  random(): number;
  uuid(): string;
  /**
   * Adds or changes tags of the run, and removes those that are given as `null`.
   *
   * ```ts
   * run.tag({ payment: payment.id });
   * ```
   */
  readonly tag: (tags: TagValues) => void;
  /** Each line is logged once, however often the code is replayed. */
  readonly log: Record<LogLevel, (message: string, data?: unknown) => void>;

  /** False in a run that had passed this point before the code had this change. */
  changed(name: string): boolean;
  /** Starts the workflow again with a short history. Its id, undos and waiting signals carry over. */
  continueAsNew(input: unknown): Promise<never>;
}
