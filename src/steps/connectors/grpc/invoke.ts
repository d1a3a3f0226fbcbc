import type { Client, Metadata, status, StatusObject } from '@grpc/grpc-js';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import { traceHeaders } from '../../tracing.ts';
import { unlessStopped, withGrace } from '../shared/stopping.ts';
import { misconfigured } from '../http/input.ts';
import { loadLibraries } from './libraries.ts';
import { unusableResponse } from './statuses.ts';

export type StatusName = keyof typeof status;

export interface GrpcResult extends Omit<StatusObject, 'code'> {
  code: StatusName;
  messages: Buffer[];
  /** Until there is a connection, the server cannot have acted. */
  connected: boolean;
}

const CHANNEL_OPTIONS = {
  // Each call has its own connection, so its state shows whether the server may have received the request.
  'grpc.use_local_subchannel_pool': 1,
  // Only the task's policy retries.
  'grpc.enable_retries': 0,
  'grpc.service_config_disable_resolution': 1,
  'grpc.enable_http_proxy': 0,
  'grpc.max_receive_message_length': PAYLOAD_LIMIT,
};

/** grpc-js reports our receive limit as RESOURCE_EXHAUSTED, like a busy server, so the message tells them apart. */
const OVER_OUR_LIMIT = new RegExp(`^Received message.* larger than .*\\b${PAYLOAD_LIMIT}\\)?$`);

function fillMetadata(metadata: Metadata, authorization: string | undefined, step: ConnectorContext): Metadata {
  for (const [name, value] of Object.entries(traceHeaders())) metadata.set(name, value);
  metadata.set('idempotency-key', step.idempotencyKey);
  if (authorization === undefined) return metadata;
  if (!/^[ -~]*$/.test(authorization)) throw misconfigured('the token holds a line break, or a character beyond ASCII');
  metadata.set('authorization', authorization);
  return metadata;
}

/** Sends one message and collects the responses. On the wire, that works for unary and streaming methods alike. */
export async function invoke(
  { address, tls }: { address: string; tls: boolean },
  path: string,
  message: Buffer,
  authorization: string | undefined,
  step: ConnectorContext,
): Promise<GrpcResult> {
  const { Client, connectivityState, credentials, Metadata, status } = (await loadLibraries()).grpc;
  const metadata = fillMetadata(new Metadata(), authorization, step);
  const client = new Client(
    `dns:${address}`,
    tls ? credentials.createSsl() : credentials.createInsecure(),
    CHANNEL_OPTIONS,
  );
  let connected = false;
  const watch = (error?: Error) => {
    const state = client.getChannel().getConnectivityState(false);
    connected ||= state === connectivityState.READY;
    if (!error && !connected && state !== connectivityState.SHUTDOWN)
      client.getChannel().watchConnectivityState(state, Infinity, watch);
  };
  watch();

  const asIs = (bytes: Buffer) => bytes;
  let call: ReturnType<Client['makeServerStreamRequest']> | undefined;
  const answer = () =>
    new Promise<GrpcResult>((resolve, reject) => {
      const messages: Buffer[] = [];
      let size = 0;
      const tooLarge = () => reject(unusableResponse(path, `it is over the limit of ${PAYLOAD_LIMIT} bytes`));
      call = client.makeServerStreamRequest(
        path,
        asIs,
        (bytes) => {
          // Gathered here, since the stream drops what it holds when the call fails. Five bytes frame each message.
          if ((size += bytes.length + 5) > PAYLOAD_LIMIT) tooLarge();
          else messages.push(bytes);
          step.heartbeat();
          return true;
        },
        message,
        metadata,
      );
      call.on('error', () => {}).resume();
      call.on('status', (outcome: StatusObject) => {
        if (outcome.code === status.RESOURCE_EXHAUSTED && OVER_OUR_LIMIT.test(outcome.details)) tooLarge();
        else resolve({ ...outcome, code: (status[outcome.code] ?? 'UNKNOWN') as StatusName, messages, connected });
      });
    });
  try {
    return await withGrace(
      step.signal,
      () => connected,
      (signal) => unlessStopped(answer(), signal, path, () => connected),
    );
  } finally {
    call?.cancel();
    client.close();
  }
}

interface GrpcService {
  host: string;
  port: number;
  tls?: boolean;
  authentication?: unknown;
}

const THIS_MACHINE = /^(?:localhost|127\.\d+\.\d+\.\d+|\[::1\])$/i;

/** A host and a port do not say whether to encrypt. With credentials and a remote host, the task must say so itself. */
export function usesTls({ host, port, tls, authentication }: GrpcService): boolean {
  if (tls !== undefined || port === 443) return tls ?? true;
  if (!authentication || THIS_MACHINE.test(host)) return false;
  throw misconfigured(
    `credentials would go to ${host}:${port} unencrypted: set service.tls to true, or to false if that is meant`,
  );
}
