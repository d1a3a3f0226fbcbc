import type { Run } from './types.ts';

const BODY = Symbol.for('unwind.workflow');

export type WorkflowBody = (run: Run<never>, input: unknown) => unknown;

/** A workflow in TypeScript. It is known by the name that it is exported under. */
export interface Workflow<Input = never, Output = unknown> {
  readonly [BODY]: (run: never, input: Input) => Output | Promise<Output>;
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
): Workflow<Input, Output> {
  if (typeof body !== 'function') throw new TypeError('workflow takes a function of (run, input)');
  return { [BODY]: body };
}

/** The code of a workflow, or undefined for any other export. */
export const bodyOf = (value: unknown): WorkflowBody | undefined =>
  (value as Workflow | null | undefined)?.[BODY] as WorkflowBody | undefined;
