import { Client, type ConnectionLike } from '@temporalio/client';
import type { DataConverter, Payload, PayloadCodec } from '@temporalio/common';
import type { temporal } from '@temporalio/proto';
import type { Codec } from '../../../codec/codec.ts';
import { EngineError } from '../../../core/engine-error.ts';
import { causesOf } from '../../../core/failure.ts';
import { dataConverterOf } from '../codec.ts';
import { isReference } from '../wire/overflow.ts';
import { isEncrypted } from '../wire/payloads.ts';
import { grpcErrorOf, refusalIn, type ServerTarget } from './connect.ts';

export type HistoryEvent = temporal.api.history.v1.IHistoryEvent;
export type Description = temporal.api.workflowservice.v1.IDescribeWorkflowExecutionResponse;
export type ExecutionInfo = temporal.api.workflow.v1.IWorkflowExecutionInfo;
export type PendingActivity = temporal.api.workflow.v1.IPendingActivityInfo;
export type ExecutionId = { workflowId: string; runId?: string | null };

// gRPC's status codes.
const INVALID_ARGUMENT = 3;
const NOT_FOUND = 5;
const FAILED_PRECONDITION = 9;

/** The SDK goes on trying a call for minutes. */
const CALL_TIMEOUT = 20_000;

export const isNotFound = (error: unknown): boolean =>
  (error as Error).name === 'WorkflowNotFoundError' || grpcErrorOf(error)?.code === NOT_FOUND;

export const orAbsent = <Value>(asking: Promise<Value>): Promise<Value | undefined> =>
  asking.catch((error: unknown) => (isNotFound(error) ? undefined : Promise.reject(error)));

function* payloadsIn(value: unknown): Generator<Payload> {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return;
  if ((value as Payload).metadata?.encoding instanceof Uint8Array) yield value;
  else for (const member of Object.values(value)) yield* payloadsIn(member);
}

async function decodeInPlace(codec: PayloadCodec, payloads: Payload[]): Promise<void> {
  for (const [index, plain] of (await codec.decode(payloads)).entries()) Object.assign(payloads[index]!, plain);
}

/**
 * A namespace of a Temporal server. Unlike the SDK's own calls, it can read histories whose payloads it cannot decrypt.
 */
export class Server {
  readonly client: Client;
  readonly namespace: string;
  readonly dataConverter: DataConverter;
  /** For the SDK's clients and workers: `dataConverter`, with the codec for payloads that overflow. */
  readonly sdkConverter: DataConverter;
  private readonly overflow: PayloadCodec;

  constructor(
    readonly target: ServerTarget,
    connection: ConnectionLike,
    codec: Codec | undefined,
    overflowCodecOf: (server: Server) => PayloadCodec,
  ) {
    this.overflow = overflowCodecOf(this);
    this.namespace = target.namespace;
    this.dataConverter = dataConverterOf(codec);
    const { payloadCodecs = [], ...converters } = this.dataConverter;
    this.sdkConverter = { ...converters, payloadCodecs: [this.overflow, ...payloadCodecs] };
    this.client = this.clientOn(connection);
  }

  get service(): Client['workflowService'] {
    return this.client.workflowService;
  }

  clientOn(connection: ConnectionLike): Client {
    return new Client({ connection, namespace: this.namespace, dataConverter: this.sdkConverter });
  }

  /** Makes one call, or a few that belong together, under a deadline. */
  call<Result>(
    calling: (client: Client) => Promise<Result>,
    { timeout = CALL_TIMEOUT, client = this.client } = {},
  ): Promise<Result> {
    return client.withDeadline(Date.now() + timeout, () => calling(client));
  }

  abortable<Result>(signal: AbortSignal, calling: () => Promise<Result>): Promise<Result> {
    return this.client.withAbortSignal(signal, calling);
  }

  /** Turns a gRPC error into an `EngineError`. */
  explain(cause: unknown): unknown {
    const error = grpcErrorOf(cause);
    if (cause instanceof EngineError || !error)
      return causesOf(cause).find((one) => one instanceof EngineError) ?? cause;
    const { code } = error;
    const where = `Temporal at ${this.target.connection.address}`;
    const kind = {
      [INVALID_ARGUMENT]: 'invalid',
      [NOT_FOUND]: 'not-found',
      [FAILED_PRECONDITION]: 'conflict',
    } as const;
    return (
      refusalIn(this.target, cause) ??
      new EngineError(
        kind[code as keyof typeof kind] ?? 'unavailable',
        `${where}: ${error.details || 'the connection was lost'}`,
        { cause },
      )
    );
  }

  /**
   * Decrypts the message's payloads in place, and fetches those that overflowed. Resolves with true if a payload stays
   * encrypted because there is no codec.
   */
  async decode(message: unknown): Promise<boolean> {
    const payloads = [...payloadsIn(message)];
    const encrypted = payloads.filter(isEncrypted);
    const [codec] = this.dataConverter.payloadCodecs ?? [];
    if (codec) await decodeInPlace(codec, encrypted);
    else if (encrypted.length > 0) return true;
    await decodeInPlace(this.overflow, payloads.filter(isReference));
    return false;
  }

  /** The description's payloads are not decoded. */
  describe(execution: ExecutionId): Promise<Description | undefined> {
    const request = { namespace: this.namespace, execution };
    return orAbsent(this.call(() => this.service.describeWorkflowExecution(request)));
  }

  async *history(execution: ExecutionId, { newestFirst = false, pageSize = 1000 } = {}): AsyncGenerator<HistoryEvent> {
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace: this.namespace, execution, maximumPageSize: pageSize, nextPageToken };
      const page = await this.call(() =>
        newestFirst
          ? this.service.getWorkflowExecutionHistoryReverse(request)
          : this.service.getWorkflowExecutionHistory(request),
      );
      yield* page.history?.events ?? [];
      ({ nextPageToken } = page);
    } while (nextPageToken?.length);
  }

  async allEvents(execution: ExecutionId): Promise<HistoryEvent[]> {
    const events = [];
    for await (const event of this.history(execution)) events.push(event);
    return events;
  }

  async firstEvent(execution: ExecutionId): Promise<HistoryEvent> {
    return (await this.history(execution, { pageSize: 1 }).next()).value as HistoryEvent;
  }
}
