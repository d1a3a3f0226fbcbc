import type { StepRequest } from '../../../core/host.ts';
import { isObject } from '../../../core/json.ts';

/** Whether the step is `run.shell`, `run.script` or `run.container`. A user's step cannot have such a name. */
export const isProcessStep = (name: string): boolean => name.startsWith('run:');

/** The steps that a worker must have to execute a request. MCP over stdio starts a process, so it needs `run:shell`. */
export function stepsNeededBy({ step, undoStep, undo, input, policy }: StepRequest): string[] {
  const overStdio = step === 'mcp' && isObject(input) && isObject(input.transport) && 'stdio' in input.transport;
  const steps = undoStep === undefined ? [step] : [step, undoStep];
  const undoPolicy = undo && 'step' in undo.work ? undo.work.policy : undefined;
  for (const reconciler of [policy.reconciler, undoPolicy?.reconciler])
    if (reconciler && !reconciler.isFunction) steps.push(reconciler.step);
  return overStdio ? [...steps, 'run:shell'] : steps;
}

export const NOT_ALLOWED = 'this server starts no processes: give `unwind serve` the flag --allow-processes';

let allowed = true;

export const processesAllowed = (): boolean => allowed;

/** Applies to every engine of this process, and cannot be reversed. */
export function forbidProcesses(): void {
  allowed = false;
}
