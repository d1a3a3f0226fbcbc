import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { messageOf, standardFailure } from '../../../core/failure.ts';
import { misconfigured } from '../http/input.ts';
import { NOT_ALLOWED, processesAllowed } from './gate.ts';
import { endTree, tieToUnwind } from './tree.ts';

export interface Command {
  /** A path, or a name to find on PATH. No shell reads it. */
  program: string;
  args: readonly string[];
  environment?: Record<string, string>;
}

export interface StartedProcess {
  child: ChildProcessWithoutNullStreams;
  /** Resolves when it has exited and its output has closed. */
  closed: Promise<{ code: number | null; signal: NodeJS.Signals | null }>;
  /** Ends it and all that it started, with SIGTERM and then SIGKILL. */
  stop: () => Promise<void>;
}

/** All that a process gets of Unwind's environment, which is where keys, tokens and secrets are. */
export const INHERITED = /^(PATH|HOME|USER|LOGNAME|LANG|LC_\w+|TZ|TMPDIR)$/;

export const variablesLike = (pattern: RegExp): Record<string, string> =>
  Object.fromEntries(Object.entries(process.env).filter(([name]) => pattern.test(name))) as Record<string, string>;

const LASTING: Record<string, string> = {
  ENOENT: 'it is not installed, or not on PATH',
  EACCES: 'it may not be executed',
  E2BIG: 'its command, arguments or environment are too long: pass large data as stdin',
  ERR_INVALID_ARG_VALUE: 'an argument or a variable holds a NUL character: pass such data as stdin',
};

async function launch({ program, args, environment }: Command, output: 'pipe' | 'ignore'): Promise<ChildProcess> {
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
    const reason = LASTING[code];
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
export async function startProcess(command: Command, signal: AbortSignal): Promise<StartedProcess> {
  if (signal.aborted) throw standardFailure('runtime', 'the process was not started', { outcomeUnknown: false });
  const child = (await launch(command, 'pipe')) as ChildProcessWithoutNullStreams;
  const dismiss = tieToUnwind(child.pid!);
  let stopping: Promise<void> | undefined;
  const stop = () =>
    (stopping ??= endTree(child.pid!).then(() => {
      // Something that got away may hold the other ends.
      for (const stream of [child.stdout, child.stderr]) stream.destroy();
    }));
  const onAbort = () => void stop();
  signal.addEventListener('abort', onAbort);
  if (signal.aborted) onAbort();
  const closed = once(child, 'close').then(async ([code, killedBy]) => {
    signal.removeEventListener('abort', onAbort);
    // What a killed process started would work on beside its retry or its undo.
    await (killedBy ? stop() : stopping);
    dismiss();
    return { code: code as number | null, signal: killedBy as NodeJS.Signals | null };
  });
  return { child, closed, stop };
}

/** Starts a process that nothing waits for or ends, and resolves once its input has been handed over. */
export async function startAndLeave(command: Command, stdin = '', signal?: AbortSignal): Promise<void> {
  const child = await launch(command, 'ignore');
  child.unref();
  await new Promise<unknown>((resolve) => {
    signal?.addEventListener('abort', resolve);
    child.stdin!.on('close', resolve).end(stdin, () => resolve(undefined));
  });
}
