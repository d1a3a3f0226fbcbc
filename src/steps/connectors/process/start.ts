import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf, standardFailure } from '../../../core/failure.ts';
import { misconfigured } from '../http/input.ts';
import { NOT_ALLOWED, processesAllowed } from './gate.ts';
import { endTree, killIfUnwindDies } from './tree.ts';

export interface ProcessCommand {
  /** A path, or a name to find on PATH. No shell reads it. */
  program: string;
  args: readonly string[];
  environment?: Record<string, string>;
}

export interface StartedProcess {
  child: ChildProcessWithoutNullStreams;
  /** Resolves when the process has exited and its output has closed. */
  closed: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
  /** Ends the process and its descendants, with SIGTERM and then SIGKILL. */
  stop: () => Promise<void>;
}

/** The only variables that a child process inherits. The others may hold keys, tokens and secrets. */
export const INHERITED = /^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR)$/;

export const variablesLike = (pattern: RegExp): Record<string, string> =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => pattern.test(name))) as Record<string, string>;

const PERMANENT_ERRORS: Record<string, string> = {
  ENOENT: 'it is not installed, or not on PATH',
  EACCES: 'it may not be executed',
  E2BIG: 'its command, arguments or environment are too long: pass large data as stdin',
  ERR_INVALID_ARG_VALUE: 'an argument or a variable holds a NUL character: pass such data as stdin',
};

async function launch(
  { program, args, environment }: ProcessCommand,
  output: 'pipe' | 'ignore',
): Promise<ChildProcess> {
  if (!processesAllowed()) throw misconfigured(NOT_ALLOWED);
  try {
    const env = { ...variablesLike(INHERITED), ...environment };
    const child = spawn(program, args, { env, detached: true, stdio: ['pipe', output, output] });
    await once(child, 'spawn');
    // A process need not read its input.
    child.stdin!.on('error', () => {});
    return child;
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    const reason = PERMANENT_ERRORS[code];
    throw standardFailure(
      reason ? 'configuration' : 'runtime',
      `cannot start ${program}: ${reason ?? messageOf(error)}`,
      {
        retryable: !reason,
        outcomeUnknown: false,
        data: { reason: code },
      },
    );
  }
}

/** Starts a process that ends when `signal` aborts, or when Unwind does. The caller must read stdout and stderr. */
export async function startProcess(command: ProcessCommand, signal: AbortSignal): Promise<StartedProcess> {
  if (signal.aborted) throw standardFailure('runtime', 'the process was not started', { outcomeUnknown: false });
  const child = (await launch(command, 'pipe')) as ChildProcessWithoutNullStreams;
  const dismiss = killIfUnwindDies(child.pid!);
  let stopping: Promise<void> | undefined;
  const stop = () =>
    (stopping ??= endTree(child.pid!).then(() => {
      // A descendant that escaped may still hold the pipes open.
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
    }));
  const onAbort = () => void stop();
  signal.addEventListener('abort', onAbort);
  if (signal.aborted) onAbort();
  const closed = once(child, 'close').then(async ([code, killedBy]) => {
    signal.removeEventListener('abort', onAbort);
    // A killed process's descendants must not keep running during the step's retry or undo.
    await (killedBy ? stop() : stopping);
    dismiss();
    return { code: code as number | null, signal: killedBy as NodeJS.Signals | null };
  });
  return { child, closed, stop };
}

/** Starts a detached process, and resolves once its stdin has been written. */
export async function startDetached(command: ProcessCommand, stdin = '', signal?: AbortSignal): Promise<void> {
  const child = await launch(command, 'ignore');
  child.unref();
  await new Promise<unknown>((resolve) => {
    signal?.addEventListener('abort', resolve);
    child.stdin!.on('close', resolve).end(stdin, () => resolve(undefined));
  });
}
