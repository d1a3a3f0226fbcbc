import type { StepRequest } from '../../../core/host.ts';
import { isObject } from '../../../core/json.ts';

/** How the steps of `run.shell`, `run.script` and `run.container` are named. No step of a module can be. */
export const isProcessStep = (name: string): boolean => name.startsWith('run:');

/** The steps that a process must have to take a request on. MCP over stdio starts a process, as `run:shell` does. */
export function stepsNeededBy({ step, undoStep, input }: StepRequest): string[] {
  const overStdio = step === 'mcp' && isObject(input) && isObject(input.transport) && 'stdio' in input.transport;
  const steps = undoStep === undefined ? [step] : [step, undoStep];
  return overStdio ? [...steps, 'run:shell'] : steps;
}

export const NOT_ALLOWED = 'this server starts no processes: give `unwind serve` the flag --allow-processes';

let allowed = true;

export const processesAllowed = (): boolean => allowed;

/** Holds for every engine of this process, and cannot be taken back. */
export function forbidProcesses(): void {
  allowed = false;
}
