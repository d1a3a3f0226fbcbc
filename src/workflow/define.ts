import { suggestion } from '../core/suggest.ts';
import type { TagValues } from '../core/tags.ts';
import type { Messages, Undeclared } from './messages.ts';
import { originOf } from './origin.ts';
import type { Whole } from './recorded.ts';
import type { ScheduleOptions } from './schedule.ts';
import { isStandardSchema, type StandardSchema } from './standard-schema.ts';
import type { Run } from './types.ts';

const BODY = Symbol.for('unwind.workflow');
const OPTIONS = Symbol.for('unwind.workflow.options');
const ORIGIN = Symbol.for('unwind.workflow.origin');
declare const MESSAGES: unique symbol;

export type WorkflowBody = (run: Run<never>, input: unknown) => unknown;

/** A workflow in TypeScript. It is known by the name that it is exported under. */
export interface Workflow<Input = never, Output = unknown, Declared = Undeclared> {
  readonly [BODY]: (run: never, input: Input) => Output | Promise<Output>;
  /** Only carries the type. */
  readonly [MESSAGES]?: Declared;
}

type TypesOf<Given> =
  Given extends Workflow<infer Input, infer Output, infer Declared>
    ? { input: Input; output: Output; messages: Declared }
    : never;

/** The arguments that follow a workflow in a call that starts it. An input that is left out is `{}`. */
export type StartArguments<Given, Options> = undefined extends TypesOf<Given>['input']
  ? [input?: TypesOf<Given>['input'], options?: Options]
  : Record<never, never> extends TypesOf<Given>['input']
    ? [input?: TypesOf<Given>['input'], options?: Options]
    : [input: TypesOf<Given>['input'], options?: Options];

/** The output of a workflow, as it comes back from JSON. */
export type ResultOf<Given> = unknown extends TypesOf<Given>['output']
  ? TypesOf<Given>['output']
  : Whole<TypesOf<Given>['output']>;

export type MessagesOf<Given> = TypesOf<Given>['messages'];

/** `Input` is what the workflow's function gets. */
export interface WorkflowOptions<Input = unknown> {
  /** Repeats the name that it is exported under, so that a compiled or bundled copy of it can be started too. */
  name?: string;
  /**
   * A Standard Schema. An input that does not fit it is refused at the start, and makes no run. The workflow gets what
   * the schema returns, through JSON.
   */
  input?: StandardSchema;
  /**
   * What `engine.list({ tags })` finds the run by. It is called once, as the run starts.
   *
   * ```ts
   * workflow({ tags: (order: Order) => ({ customer: order.customer }) }, async (run, order) => { ... });
   * ```
   */
  tags?: (input: Input) => TagValues;
  /** Starts runs by the clock, or on published events. */
  schedule?: ScheduleOptions;
  /**
   * Gives the key of a lock, as in `lock: (order) => order.seller`. One run at a time holds a key, from before its
   * first step until its undos are over. The others wait, in the order of their arrival.
   */
  lock?: (input: Input) => string | number | bigint;
}

/** For each option, a check that throws if its value is wrong. Users' code is not type checked when it loads. */
const CHECKS: Record<keyof WorkflowOptions, (value: unknown) => void> = {
  name(value) {
    if (typeof value !== 'string' || value === '') throw new TypeError("a workflow's name must be text");
  },
  input(value) {
    if (!isStandardSchema(value)) throw new TypeError('input is a Standard Schema, such as one of Zod or Valibot');
  },
  tags(value) {
    if (typeof value !== 'function')
      throw new TypeError('tags is a function of the input: (order) => ({ customer: order.customer })');
  },
  // Its settings are checked when an engine loads the workflow.
  schedule(value) {
    if (typeof value !== 'object' || value === null || Array.isArray(value))
      throw new TypeError("schedule is an object, such as { cron: '0 9 * * *' } or { every: '15m' }");
  },
  lock(value) {
    if (typeof value !== 'function') throw new TypeError("lock is a function that gives a key for the run's input");
  },
};

function checkOptions(options: object): void {
  const known = Object.keys(CHECKS);
  for (const [name, value] of Object.entries(options)) {
    if (!known.includes(name))
      throw new TypeError(`workflow has no option ${JSON.stringify(name)}${suggestion(name, known)}`);
    if (value !== undefined) CHECKS[name as keyof WorkflowOptions](value);
  }
}

/**
 * Defines a workflow. Its code is replayed after a restart, so it does all that is not pure through `run`.
 *
 * ```ts
 * export const checkout = workflow(async (run: Run<typeof steps>, order: Order) => {
 *   await run.steps.chargePayment(order, { undo: 'refundPayment' });
 *   return run.steps.bookShipment(order);
 * });
 * ```
 */
export function workflow<Steps, Input, Output, Declared extends Messages = Undeclared>(
  body: (run: Run<Steps, Declared>, input: Input) => Output | Promise<Output>,
): Workflow<Input, Output, Declared>;
/**
 * Defines a workflow with options. The schema gives the types of the input, for the function and for its callers.
 *
 * ```ts
 * export const checkout = workflow({ input: Order }, async (run: Run<typeof steps>, order) => { ... });
 * ```
 */
export function workflow<Steps, Given, Checked, Output, Declared extends Messages = Undeclared>(
  options: Omit<WorkflowOptions<Whole<Checked>>, 'input'> & { input: StandardSchema<Given, Checked> },
  body: (run: Run<Steps, Declared>, input: Whole<Checked>) => Output | Promise<Output>,
): Workflow<Given, Output, Declared>;
/** Defines a workflow with options, and no schema. */
export function workflow<Steps, Input, Output, Declared extends Messages = Undeclared>(
  options: WorkflowOptions<Input> & { input?: undefined },
  body: (run: Run<Steps, Declared>, input: Input) => Output | Promise<Output>,
): Workflow<Input, Output, Declared>;
export function workflow(first: unknown, second?: unknown): object {
  const [options, body] = second === undefined ? [{}, first] : [first, second];
  if (typeof options !== 'object' || options === null || typeof body !== 'function')
    throw new TypeError('workflow takes a function of (run, input), after its options if it has any');
  checkOptions(options);
  return { [BODY]: body, [OPTIONS]: { ...options }, [ORIGIN]: originOf(workflow) };
}

/** The code of a workflow, or undefined for any other export. */
export const bodyOf = (value: unknown): WorkflowBody | undefined =>
  (value as Workflow | null | undefined)?.[BODY] as WorkflowBody | undefined;

/** The options of a workflow. One that an earlier copy of this package defined has none. */
export const optionsOf = (value: unknown): WorkflowOptions =>
  (value as { [OPTIONS]?: WorkflowOptions } | null | undefined)?.[OPTIONS] ?? {};

/** See `originOf`. */
export const originIn = (value: unknown): string | undefined => (value as { [ORIGIN]?: string } | undefined)?.[ORIGIN];
