import { Connection, isGrpcServiceError } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { EngineError } from '../../../core/engine-error.ts';
import { causesOf, messageOf } from '../../../core/failure.ts';
import type { TemporalOptions } from '../options.ts';

const CONNECT_TIMEOUT = 4000;
/** A page of history can pass gRPC's 4 MiB. The SDK means to raise that, but leaves out the option's prefix. */
const CHANNEL = { 'grpc.max_receive_message_length': 128 * 1024 * 1024 };
/** gRPC's PERMISSION_DENIED and UNAUTHENTICATED. */
const REFUSALS = [7, 16];

export interface ServerTarget {
  namespace: string;
  connection: Pick<TemporalOptions, 'tls' | 'apiKey'> & { address: string; metadata?: Record<string, string> };
}

function readConfig() {
  try {
    return loadClientConnectConfig();
  } catch (cause) {
    throw new EngineError('invalid', `cannot read Temporal's configuration: ${messageOf(cause)}`, { cause });
  }
}

/** The options, over Temporal's environment variables and config file. */
export function targetOf(options: TemporalOptions): ServerTarget {
  const { namespace, connectionOptions: configured } = readConfig();
  const { address = configured.address ?? 'localhost:7233', apiKey = configured.apiKey } = options;
  // `true` asks for TLS, and must not put aside the certificates that are configured.
  const tls = options.tls === true ? configured.tls || true : (options.tls ?? configured.tls ?? undefined);
  return {
    namespace: options.namespace ?? namespace ?? 'default',
    connection: { address, tls, apiKey, metadata: configured.metadata as Record<string, string> },
  };
}

export const grpcErrorOf = (error: unknown): { code: number; details: string } | undefined =>
  causesOf(error).find(isGrpcServiceError);

export function refusalIn({ connection }: ServerTarget, cause: unknown): EngineError | undefined {
  const error = grpcErrorOf(cause);
  if (!error || !REFUSALS.includes(error.code)) return undefined;
  const message = `Temporal at ${connection.address} refused: ${error.details}. Check the API key or certificate`;
  return new EngineError('invalid', message, { cause });
}

export const unreachable = ({ connection }: ServerTarget, cause: unknown): EngineError =>
  new EngineError(
    'unavailable',
    `cannot reach Temporal at ${connection.address}${connection.tls || connection.apiKey ? ', with TLS' : ''}: ${messageOf(cause)}\n` +
      'Check the address, and whether the server wants TLS. To start one on this machine: temporal server start-dev',
    { cause },
  );

export async function connect(target: ServerTarget): Promise<Connection> {
  let connection;
  try {
    connection = Connection.lazy({ ...target.connection, connectTimeout: CONNECT_TIMEOUT, channelArgs: CHANNEL });
    await connection.ensureConnected();
    return connection;
  } catch (cause) {
    await connection?.close();
    throw refusalIn(target, cause) ?? unreachable(target, cause);
  }
}
