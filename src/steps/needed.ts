import type { StepRequest } from '../core/host.ts';
import { isObject } from '../core/json.ts';

/** The steps that a worker must have to execute a request. MCP over stdio starts a process, so it needs `run:shell`. */
export function stepsNeededBy({ step, undoStep, undo, input, policy }: StepRequest): string[] {
  const overStdio = step === 'mcp' && isObject(input) && isObject(input.transport) && 'stdio' in input.transport;
  const steps = undoStep === undefined ? [step] : [step, undoStep];
  const undoPolicy = undo && 'step' in undo.work ? undo.work.policy : undefined;
  for (const reconciler of [policy.reconciler, undoPolicy?.reconciler])
    if (reconciler && !reconciler.isFunction) steps.push(reconciler.step);
  return overStdio ? [...steps, 'run:shell'] : steps;
}
