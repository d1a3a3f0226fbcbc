/** How the steps of `run.shell`, `run.script` and `run.container` are named. No step of a module can be. */
export const isProcessStep = (name: string): boolean => name.startsWith('run:');

export const NOT_ALLOWED = 'this server starts no processes: give `unwind serve` the flag --allow-processes';

let allowed = true;

export const processesAllowed = (): boolean => allowed;

/** Holds for every engine of this process, and cannot be taken back. */
export function forbidProcesses(): void {
  allowed = false;
}
