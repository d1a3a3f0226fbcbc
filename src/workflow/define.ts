import { suggestion } from '../core/suggest.ts';
import { isStandardSchema, type StandardSchema } from './standard-schema.ts';
import type { Run } from './types.ts';

const BODY = Symbol.for('unwind.workflow');
const OPTIONS = Symbol.for('unwind.workflow.options');

export type WorkflowBody = (run: Run<never>, input: unknown) => unknown;

/** A workflow in TypeScript. It is known by the name that it is exported under. */
export interface Workflow<Input = never, Output = unknown> {
  readonly [BODY]: (run: never, input: Input) => Output | Promise<Output>;
}

/** `Input` is what the workflow's function gets, and `Given` is what its callers give. */
export interface WorkflowOptions<Input = unknown, Given = Input> {
  /** A Standard Schema. An input that does not fit it is refused at the start, and makes no run. */
  input?: StandardSchema<Given, Input>;
}

/** For each option, a check that throws if its value is wrong. Users' code is not type checked when it loads. */
const CHECKS: Record<keyof WorkflowOptions, (value: unknown) => void> = {
  input(value) {
    if (!isStandardSchema(value)) throw new TypeError('input is a Standard Schema, such as one of Zod or Valibot');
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
export function workflow<Steps, Input, Output>(
  body: (run: Run<Steps>, input: Input) => Output | Promise<Output>,
): Workflow<Input, Output>;
/**
 * Defines a workflow with options.
 *
 * ```ts
 * export const checkout = workflow({ input: Order }, async (run: Run<typeof steps>, order) => { ... });
 * ```
 */
export function workflow<Steps, Input, Output, Given = Input>(
  options: WorkflowOptions<Input, Given>,
  body: (run: Run<Steps>, input: Input) => Output | Promise<Output>,
): Workflow<Given, Output>;
export function workflow(first: unknown, second?: unknown): Workflow {
  const [options, body] = second === undefined ? [{}, first] : [first, second];
  if (typeof options !== 'object' || options === null || typeof body !== 'function')
    throw new TypeError('workflow takes a function of (run, input), after its options if it has any');
  checkOptions(options);
  return { [BODY]: body as WorkflowBody, [OPTIONS]: { ...options } } as Workflow;
}

/** The code of a workflow, or undefined for any other export. */
export const bodyOf = (value: unknown): WorkflowBody | undefined =>
  (value as Workflow | null | undefined)?.[BODY] as WorkflowBody | undefined;

/** The options of a workflow. One that an earlier copy of this package defined has none. */
export const optionsOf = (value: unknown): WorkflowOptions =>
  (value as { [OPTIONS]?: WorkflowOptions } | null | undefined)?.[OPTIONS] ?? {};
