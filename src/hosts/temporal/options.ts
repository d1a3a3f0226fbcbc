import { type Duration, toMilliseconds } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { checkShape, type OptionShape } from '../../core/option-shape.ts';
import { DEFAULT_TASK_QUEUE } from './wire/events.ts';

// Nothing here needs Temporal's packages.

export { DEFAULT_TASK_QUEUE };

/** What is left out comes from Temporal's own environment variables, and then from its config file. */
export interface TemporalOptions {
  /** `host:port`. Defaults to `localhost:7233`. */
  address?: string;
  /** Defaults to `default`. */
  namespace?: string;
  /** Defaults to `unwind`. Every worker on it has the same workflows and steps. */
  taskQueue?: string;
  /** `true`, or certificates as PEM. An API key turns it on. */
  tls?:
    | boolean
    | {
        serverNameOverride?: string;
        serverRootCACertificate?: Uint8Array;
        clientCertPair?: { crt: Uint8Array; key: Uint8Array };
      };
  apiKey?: string;
  /** A file that `unwind bundle` wrote. */
  bundle?: string;
  /** After a worker has been silent for this long (20 s), its attempts count as lost, and are made again. */
  workerTimeout?: Duration;
}

const SHAPE = {
  address: true,
  namespace: true,
  taskQueue: true,
  tls: true,
  apiKey: true,
  bundle: true,
  workerTimeout: true,
} satisfies Record<keyof TemporalOptions, OptionShape>;

const TLS_SHAPE = {
  serverNameOverride: true,
  serverRootCACertificate: true,
  clientCertPair: { crt: true, key: true },
} satisfies Record<keyof Extract<TemporalOptions['tls'], object>, OptionShape>;

/** A worker heartbeats at most twice a second. */
const SHORTEST_WORKER_TIMEOUT = 2000;

export type CheckedOptions = TemporalOptions & { taskQueue: string; workerTimeout: number };

export function checkOptions(options: TemporalOptions): CheckedOptions {
  try {
    checkShape(options, SHAPE, 'temporal');
    if (options.tls && options.tls !== true) checkShape(options.tls, TLS_SHAPE, 'temporal.tls');
    const { address, namespace, taskQueue = DEFAULT_TASK_QUEUE, apiKey, bundle } = options;
    for (const [name, text] of Object.entries({ address, namespace, taskQueue, apiKey, bundle }))
      if (text !== undefined && (typeof text !== 'string' || text === '')) throw new Error(`its ${name} must be text`);
    const workerTimeout = toMilliseconds(options.workerTimeout ?? '20s');
    if (workerTimeout < SHORTEST_WORKER_TIMEOUT) throw new Error('the worker timeout must be at least 2s');
    return { ...options, taskQueue, workerTimeout };
  } catch (error) {
    throw new EngineError('invalid', `cannot use Temporal: ${messageOf(error)}`);
  }
}

const PACKAGES = ['activity', 'client', 'common', 'envconfig', 'proto', 'worker', 'workflow'];

/** For importing a module that needs Temporal's packages, which are optional. */
export async function withTemporal<Module>(importing: Promise<Module>): Promise<Module> {
  try {
    return await importing;
  } catch (cause) {
    if (!/Cannot find (package|module) '@temporalio\//.test(messageOf(cause))) throw cause;
    const command = ['npm install', ...PACKAGES.map((name) => `@temporalio/${name}@1.24`)].join(' ');
    throw new EngineError('unavailable', `Temporal's SDK is not installed. To install it:\n${command}`, { cause });
  }
}
