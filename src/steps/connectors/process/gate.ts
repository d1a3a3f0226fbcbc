/** Whether the step is `run.shell`, `run.script` or `run.container`. A user's step cannot have such a name. */
export const isProcessStep = (name: string): boolean => name.startsWith('run:');

export const NOT_ALLOWED = 'this server starts no processes: give `unwind serve` the flag --allow-processes';

let allowed = true;

export const processesAllowed = (): boolean => allowed;

/** Applies to every engine of this process, and cannot be reversed. */
export function forbidProcesses(): void {
  allowed = false;
}
