import type { Client, Metadata, status, StatusObject } from '@grpc/grpc-js';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import { traceHeaders } from '../../tracing.ts';
import { withGrace } from '../http/grace.ts';
import { misconfigured } from '../http/input.ts';
import { unlessStopped } from '../shared/stopping.ts';
import { loadLibraries } from './libraries.ts';
import { unusableResponse } from './statuses.ts';

export type Code = keyof typeof status;

export interface Ending extends Omit<StatusObject, 'code'> {
  code: Code;
  messages: Buffer[];
  /** Until there is a connection, the server cannot have acted. */
  connected: boolean;
}

const CHANNEL_OPTIONS = {
  // A connection of its own, for the reason that an HTTP request has one.
  'grpc.use_local_subchannel_pool': 1,
  // Only the task's policy retries.
  'grpc.enable_retries': 0,
  'grpc.service_config_disable_resolution': 1,
  'grpc.enable_http_proxy': 0,
  'grpc.max_receive_message_length': PAYLOAD_LIMIT,
};

/** The library reports its own limit with the status of a busy server, in words that name the number. */
const OVER_OUR_LIMIT = new RegExp(`^Received message.* larger than .*\\b${PAYLOAD_LIMIT}\\)?$`);

function fillMetadata(metadata: Metadata, authorization: string | undefined, step: ConnectorContext): Metadata {
  for (const [name, value] of Object.entries(traceHeaders())) metadata.set(name, value);
  metadata.set('idempotency-key', step.idempotencyKey);
  if (authorization === undefined) return metadata;
  if (!/^[ -~]*$/.test(authorization)) throw misconfigured('the token holds a line break, or a character beyond ASCII');
  metadata.set('authorization', authorization);
  return metadata;
}

/** Sends one message and gathers the answers. On the wire, that is what a method of any of the four kinds takes. */
export async function invoke(
  { address, tls }: { address: string; tls: boolean },
  path: string,
  message: Buffer,
  authorization: string | undefined,
  step: ConnectorContext,
): Promise<Ending> {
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
    new Promise<Ending>((resolve, reject) => {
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
      call.on('status', (ending: StatusObject) => {
        if (ending.code === status.RESOURCE_EXHAUSTED && OVER_OUR_LIMIT.test(ending.details)) tooLarge();
        else resolve({ ...ending, code: (status[ending.code] ?? 'UNKNOWN') as Code, messages, connected });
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
