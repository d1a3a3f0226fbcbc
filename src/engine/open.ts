import type * as TemporalHost from '../hosts/temporal/index.ts';
import { aesGcmCodec } from '../codec/aes-gcm.ts';
import type { Codec } from '../codec/codec.ts';
import { EngineError } from '../core/engine-error.ts';
import type { Backend, HostSetup } from '../hosts/backend.ts';
import { EmbeddedHost } from '../hosts/embedded/index.ts';
import { checkSink, type SinkOptions } from '../hosts/events/sink-options.ts';
import type { LogLine } from '../hosts/run-view.ts';
import { checkOptions, type TemporalOptions, withTemporal } from '../hosts/temporal/options.ts';
import { detached, withDetachedMethods } from '../steps/detached.ts';
import { withOpenSteps } from '../steps/factory.ts';
import { StepRegistry } from '../steps/registry.ts';
import { type SecretProvider, secretsFromEnvironment } from '../steps/secrets.ts';
import { openStore } from '../store/open.ts';
import { isPostgresAddress, type PostgresOptions, type PostgresPool } from '../store/postgres/address.ts';
import { Engine } from './engine.ts';
import { hostings } from './hosting.ts';
import { type Loaded, loadWorkflows, type WorkflowSource } from './load.ts';
import { logToStandardError } from './log.ts';
import { type Logger, toLogFunction } from './logger.ts';
import { refuseUnknownOptions } from './options.ts';
import { refuseTransactionalSteps } from './transaction.ts';

export const DEFAULT_DATABASE = 'unwind.db';

/** A variable that is set but empty is refused later, since it is most likely an address that failed to load. */
export const defaultDatabase = (): string => process.env.UNWIND_DB ?? DEFAULT_DATABASE;

export interface EngineOptions {
  /**
   * The SQLite file, which is created if need be, or `':memory:'`. For PostgreSQL: a `postgres://` address, a `Pool` of
   * the package pg, or `{ pool, schema }`. Defaults to the variable `UNWIND_DB`, and without that to `unwind.db`.
   */
  db?: string | PostgresPool | PostgresOptions;
  /** Runs on a Temporal server, in place of a database. */
  temporal?: TemporalOptions;
  /** Files or folders, of YAML, JSON or TypeScript, or the exports of a module of workflows. */
  workflows?: readonly WorkflowSource[];
  /** The exports of the steps module, an instance whose methods are the steps, or a factory from `defineSteps`. */
  steps?: object;
  /** Defaults to AES-256-GCM with the keys in `UNWIND_KEYS`, and to none without those. */
  codec?: Codec;
  /** Defaults to the `UNWIND_SECRET_<NAME>` variables. */
  secrets?: SecretProvider;
  /**
   * The application's logger, such as pino's, winston's or `console`, or a function. It gets every step, retry and undo.
   * By default, only what needs attention and what workflows and steps log goes to stderr.
   */
  log?: Logger | ((line: LogLine) => void);
  /** `false`: work only on runs that this engine starts or is told to carry on, and not on all of its workflows'. */
  resume?: boolean;
  /** How many waiting runs stay in memory (100). Those that have waited longest leave it until they are due. */
  maxResidentRuns?: number;
  /** Where emitted events are sent. Events are kept for it from then on, until an engine is opened with `false`. */
  sink?: SinkOptions | false;
}

const OPTIONS: (keyof EngineOptions)[] = [
  'db',
  'temporal',
  'workflows',
  'steps',
  'codec',
  'secrets',
  'log',
  'resume',
  'maxResidentRuns',
  'sink',
];

/** Catches a logger's errors, which would otherwise interrupt the notifications that follow a commit. */
export function guarded(given: NonNullable<EngineOptions['log']>): HostSetup['log'] {
  const log = toLogFunction(given);
  return (line) => {
    try {
      detached(() => log(line));
    } catch {
      logToStandardError(line);
    }
  };
}

export function warnTo(given?: EngineOptions['log']): (message: string) => void {
  const log = given ? guarded(given) : logToStandardError;
  return (message) => log({ at: new Date().toISOString(), level: 'warn', message });
}

/** Opens a client of the same runs that has no key. */
export async function openKeyless({ db, temporal }: EngineOptions): Promise<Engine> {
  if (db === ':memory:')
    throw new EngineError('invalid', 'where data is encrypted, read-only access needs the database to be a file');
  return openLoaded({ workflows: [], remarks: [] }, new StepRegistry(), { db, temporal, resume: false, keyless: true });
}

/** Opens an engine on workflows that are already loaded. Without `create`, a database that is not there is an error. */
export async function openLoaded(
  { workflows: loaded }: Loaded,
  steps: StepRegistry,
  options: EngineOptions & { keyless?: boolean; onClosed?: () => Promise<void> },
  create = true,
): Promise<Engine> {
  const {
    db = defaultDatabase(),
    secrets = secretsFromEnvironment,
    log,
    resume = true,
    maxResidentRuns = 100,
  } = options;
  const keys = options.keyless ? undefined : process.env.UNWIND_KEYS;
  // A variable that is set but empty is refused too: it is most likely a key that failed to load.
  const codec = options.codec ?? (keys === undefined ? undefined : aesGcmCodec(keys));
  const workflows = new Map(loaded.map((workflow) => [workflow.name, workflow]));
  const setup = {
    workflows,
    steps,
    secrets: secrets === secretsFromEnvironment ? secrets : (name: string) => detached(() => secrets(name)),
    codec: options.codec ? withDetachedMethods(options.codec) : codec,
    log: log ? guarded(log) : logToStandardError,
    verbose: log !== undefined,
    resume,
    sink: checkSink(options.sink),
  };
  const closing = new AbortController();
  let keyless: Promise<Engine> | undefined;
  async function onClosed() {
    closing.abort();
    await keyless?.then(
      (client) => client.close(),
      () => {},
    );
    await steps.release();
    await options.onClosed?.();
  }
  async function openClient() {
    if (closing.signal.aborted) throw new EngineError('unavailable', 'the engine is closed');
    keyless ??= openKeyless(options.temporal === undefined ? { db } : options);
    return keyless.catch((error: unknown) => {
      keyless = undefined;
      throw error;
    });
  }
  // Detached, or the host's timers and group commits would keep the async context of the request that opened or called
  // the engine.
  async function engineOn(open: () => Promise<Backend>) {
    const engine = new Engine(withDetachedMethods(await detached(open)), workflows, onClosed);
    hostings.set(engine, {
      host: options.temporal === undefined ? 'embedded' : 'temporal',
      encrypts: codec !== undefined,
      log: setup.log,
      closed: closing.signal,
      keyless: codec ? openClient : () => Promise.resolve(engine),
    });
    return engine;
  }
  if (options.temporal !== undefined) {
    if (options.db !== undefined) throw new EngineError('invalid', 'give `db` or `temporal`, and not both');
    refuseTransactionalSteps(steps, 'Temporal');
    const temporal = checkOptions(options.temporal);
    // An application's bundler must not follow this import into Temporal's SDK, so the path is not a literal.
    const importing = import(String('../hosts/temporal/index.ts')) as Promise<typeof TemporalHost>;
    const { openTemporal } = await withTemporal(importing);
    return engineOn(() => openTemporal(setup, temporal));
  }
  if (typeof db === 'string' && !isPostgresAddress(db)) refuseTransactionalSteps(steps, 'SQLite');
  return engineOn(async () =>
    EmbeddedHost.open(await openStore(db, { create }), setup, { mostWaiting: maxResidentRuns }),
  );
}

export async function openEngine(options: EngineOptions = {}): Promise<Engine> {
  refuseUnknownOptions('openEngine', options, OPTIONS);
  if (!Array.isArray(options.workflows ?? []))
    throw new EngineError('invalid', '`workflows` is a list of files and folders');
  const warn = warnTo(options.log);
  return withOpenSteps(options.steps, warn, async (opened) => {
    const steps = new StepRegistry(opened.steps);
    const loaded = await detached(() =>
      loadWorkflows(options.workflows ?? [], steps.names, { secrets: options.secrets }),
    );
    for (const { severity, file, line, column, message } of loaded.remarks)
      if (severity === 'warning') warn(`${file}:${line}:${column}: ${message}`);
    return openLoaded(loaded, steps, { ...options, onClosed: opened.close });
  });
}
