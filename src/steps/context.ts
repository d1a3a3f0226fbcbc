import type { Json, JsonObject } from '../core/json.ts';
import type { LogLevel } from '../core/notes.ts';
import type { RunEvent } from '../core/state.ts';

/** What a step is told about the attempt that it is making. */
export interface StepContext {
  /** The same for every attempt of this step, across crashes too. Pass it to the service that makes the effect. */
  readonly idempotencyKey: string;
  /** The number of this attempt, counting from 1. */
  readonly attempt: number;
  readonly runId: string;
  /** Aborts when the attempt times out, with a timeout `Failure` as its reason, or is stopped, with `Cancelled`. */
  readonly signal: AbortSignal;
  /** The progress that an earlier attempt last reported. */
  readonly lastHeartbeat: Json | undefined;
  /** Reports that the attempt is alive, and optionally its progress. */
  heartbeat(progress?: unknown): void;
  /** Reads a secret, which is from then on masked in whatever steps return or throw. */
  secret(name: string): Promise<string>;
  /**
   * Writes to the engine's log, with the workflow, run, step and attempt as fields and with secrets masked. An error in
   * `data` gives the line its stack: `step.log.warn('no receipt', { error })`.
   */
  readonly log: Record<LogLevel, (message: string, data?: unknown) => void>;
}

/** The part of pg's client that most steps need. It is spelt out, so that users of SQLite need not install pg's types. */
export interface TransactionClient {
  query<Row = Record<string, unknown>>(
    text: string,
    values?: unknown[],
  ): Promise<{ rows: Row[]; rowCount: number | null }>;
}

/** What a step that is defined with `transaction: true` is told. `Client` may be pg's `PoolClient`. */
export interface TransactionContext<Client = TransactionClient> extends StepContext {
  /** A client of the package pg, inside the transaction that will record the step's output. */
  readonly transaction: Client;
}

/** The extra context that built-in calls get. */
export interface ConnectorContext extends StepContext {
  /** An earlier attempt under this key may have had its effect. */
  readonly afterUnknownOutcome: boolean;
  /**
   * Settings from outside the task's `with`: `statuses`, and `base`, the URL that relative documents resolve against.
   */
  readonly settings: JsonObject;
  /** Masks a credential that the call was given or computed, such as an access token, as if it were a secret. */
  conceal(text: string): void;
  /** Masks `derived` if `source` contains a secret: a Basic credential and its password, for example. */
  concealIfSecret(derived: string, source: string): void;
  /**
   * Reports that the call is waiting for a connection and has sent nothing. Call the result once it has a connection.
   */
  readonly onQueued?: () => () => void;
  /** Masks secrets in text. Call it before truncating or encoding the text, after which they could not be found. */
  readonly mask: (text: string) => string;
}

/** For a built-in call that keeps a run's resource, such as a subscription, open between steps. */
export interface RunLink {
  /** Resolves once the event is stored. */
  send(runId: string, event: RunEvent): Promise<void>;
  /** Keeps the engine from closing until `work` has settled. */
  delayClose(work: Promise<unknown>): void;
}

/** One attempt of a built-in call. `input` is the task's evaluated `with`. `released` aborts when the engine closes. */
export type Connector = (
  input: JsonObject,
  step: ConnectorContext,
  released?: AbortSignal,
  link?: RunLink,
) => Promise<Json>;
