import { isUtf8 } from 'node:buffer';
import { constants } from 'node:os';
import type { Readable } from 'node:stream';
import { type Failure, standardFailure } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import { type ProcessCommand, startProcess } from './start.ts';

export type Returned = 'stdout' | 'stderr' | 'code' | 'all' | 'none';

export interface ProcessResult {
  /** The exit status. For a killed process it is 128 plus the signal's number, as in a shell. */
  code: number;
  signal: string | null;
  stdout: string;
  stderr: string;
}

/** How many bytes are kept from the end of a stream that the task does not return. */
const KEPT_TAIL = 65_536;
/**
 * How many characters of stderr an error shows. Far fewer than KEPT_TAIL, so a secret that was cut in two there, and
 * cannot be masked, is never shown.
 */
const SHOWN_TAIL = 2000;

/** Keeps all of a stream, or only its end. */
function gather(stream: Readable, whole: boolean, onData: (isTooMuch: boolean) => void): () => Buffer {
  const chunks: Buffer[] = [];
  let size = 0;
  stream.on('data', (chunk: Buffer) => {
    if (size > PAYLOAD_LIMIT) return;
    chunks.push(chunk);
    size += chunk.length;
    while (!whole && size - chunks[0]!.length >= KEPT_TAIL) size -= chunks.shift()!.length;
    onData(size > PAYLOAD_LIMIT);
  });
  return () => Buffer.concat(chunks);
}

/** Runs a process to its end. Whatever it prints counts as a heartbeat. */
export async function runToEnd(
  command: ProcessCommand,
  { stdin = '', returns }: { stdin?: string; returns: Returned },
  step: Pick<ConnectorContext, 'signal' | 'heartbeat'>,
): Promise<ProcessResult> {
  const { child, closed, stop } = await startProcess(command, step.signal);
  const isReturned = (name: string) => returns === name || returns === 'all';
  let flooded: string | undefined;
  const [stdout, stderr] = (['stdout', 'stderr'] as const).map((name) =>
    gather(child[name], isReturned(name), (isTooMuch) => {
      step.heartbeat();
      if (!isTooMuch) return;
      flooded = name;
      void stop();
    }),
  );
  child.stdin.end(stdin);

  const { code, signal } = await closed;
  // This holds for exit status 0 too: a process that exits cleanly on SIGTERM has not done its work.
  if (step.signal.aborted) throw standardFailure('runtime', 'the process was stopped', { outcomeUnknown: true });
  if (flooded) {
    const detail = `the process wrote over ${PAYLOAD_LIMIT} bytes to ${flooded}: have it write a file, or change \`return\``;
    throw standardFailure('runtime', detail, { status: 413, retryable: false, outcomeUnknown: true });
  }
  const textOf = (name: string, bytes: Buffer) => {
    // A failed process's output is only displayed, so invalid UTF-8 is tolerated.
    if (isUtf8(bytes) || !isReturned(name) || (code !== 0 && returns !== 'all')) return bytes.toString();
    const detail = `the process wrote bytes that are not UTF-8 to ${name}: pipe them through base64, or change \`return\``;
    throw standardFailure('runtime', detail, { retryable: false, outcomeUnknown: true });
  };
  return {
    code: code ?? 128 + constants.signals[signal!],
    signal,
    stdout: textOf('stdout', stdout!()),
    stderr: textOf('stderr', stderr!()),
  };
}

/** A non-zero exit is a definite failure. A process that was killed has an unknown outcome. */
export function exitFailure(
  what: string,
  { code, signal, stderr }: ProcessResult,
  mask: (text: string) => string,
): Failure {
  const shown = mask(stderr).slice(-SHOWN_TAIL).trim();
  const how = signal ? `was killed by ${signal}` : `exited with status ${code}`;
  return standardFailure('runtime', `${what} ${how}${shown && `: ${shown}`}`, {
    data: { code, stderr: shown },
    // A shell or a container engine reports the signal that killed its child in this way.
    outcomeUnknown: code > 128 && code <= 128 + 31,
  });
}

/** The task's output. */
export function resultOf(finished: ProcessResult, returns: Returned, { mask }: ConnectorContext): Json {
  const { code, stdout, stderr } = finished;
  if (code !== 0 && returns !== 'code' && returns !== 'all') throw exitFailure('the process', finished, mask);
  return { stdout, stderr, code, all: { code, stdout, stderr }, none: null }[returns];
}
