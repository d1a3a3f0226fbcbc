import type { Command } from 'commander';
import { EngineError } from '../core/engine-error.ts';
import type { EngineOptions } from '../engine/open.ts';
import { DEFAULT_TASK_QUEUE } from '../hosts/temporal/options.ts';

export interface TemporalFlags {
  /** The server's address, or `true` to use Temporal's own configuration. */
  temporal?: string | true;
  taskQueue?: string;
  namespace?: string;
  tls?: boolean;
  apiKey?: string;
  bundle?: string;
  workerTimeout?: number;
}

export const withTemporalFlags = (command: Command, parseDuration: (text: string) => number): Command =>
  command
    .optionsGroup('On Temporal:')
    .option('--temporal [address]', "the server, as HOST:PORT (default: from Temporal's variables or config file)")
    .option('--task-queue <name>', `the task queue (default: ${DEFAULT_TASK_QUEUE})`)
    .option('--namespace <name>', 'the namespace')
    .option('--tls', 'connect with TLS')
    .option('--api-key <key>', 'the API key: TEMPORAL_API_KEY keeps it off the command line')
    .option('--bundle <file>', 'what `unwind bundle` wrote')
    .option('--worker-timeout <duration>', "the silence after which a worker's attempts are lost (20s)", parseDuration)
    .optionsGroup('Options:');

/** These flags as words, for a suggested command. The API key is left out. */
export function temporalWords({ temporal, taskQueue, namespace, tls, bundle }: TemporalFlags): string[] {
  if (temporal === undefined) return [];
  const valued = Object.entries({ '--task-queue': taskQueue, '--namespace': namespace, '--bundle': bundle });
  return [
    ...(temporal === true ? ['--temporal'] : ['--temporal', temporal]),
    ...valued.flatMap(([flag, value]) => (value === undefined ? [] : [flag, value])),
    ...(tls ? ['--tls'] : []),
  ];
}

/** The engine options that choose the host. */
export function hostOf(flags: TemporalFlags & { db: string }): Pick<EngineOptions, 'db' | 'temporal'> {
  const { db, temporal, taskQueue, namespace, tls, apiKey, bundle, workerTimeout } = flags;
  const settings = { taskQueue, namespace, tls, apiKey, bundle, workerTimeout };
  if (temporal !== undefined) return { temporal: { ...settings, address: temporal === true ? undefined : temporal } };
  const [stray] = Object.entries(settings).find(([, value]) => value !== undefined) ?? [];
  if (stray === undefined) return { db };
  throw new EngineError('invalid', `--${stray.replace(/[A-Z]/, '-$&').toLowerCase()} goes with --temporal`);
}
