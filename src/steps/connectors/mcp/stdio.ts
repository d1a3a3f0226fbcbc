import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson, stringifyJson } from '../../../core/json-text.ts';
import { PAYLOAD_LIMIT } from '../../../core/payload.ts';
import type { ConnectorContext } from '../../context.ts';
import { startProcess } from '../process/start.ts';
import { unanswered, unusableAnswer } from '../shared/rpc.ts';
import { type McpTransport, loadSdk, TIME_TO_CLOSE } from './transport.ts';

interface StdioServer {
  command: string;
  arguments: string[];
  environment: Record<string, string>;
}

/** In characters. More of stderr is kept than is shown, so that a secret is still whole when it is masked. */
const [STDERR_KEPT, STDERR_SHOWN] = [65_536, 2000];

/** Not the SDK's reader, which rounds large numbers. */
function messageIn(line: string, schema: { parse(value: unknown): unknown }): unknown {
  try {
    return schema.parse(parseJson(line));
  } catch {
    // Many servers print a greeting or a log where only messages belong.
    return undefined;
  }
}

export async function stdioTransport(
  { command, arguments: args, environment }: StdioServer,
  step: ConnectorContext,
): Promise<McpTransport> {
  const [, { JSONRPCMessageSchema }] = await loadSdk();
  // Not the step's signal: a server is told of a cancellation before it is ended.
  const { child, closed, stop } = await startProcess(
    { program: command, args, environment },
    new AbortController().signal,
  );
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => (stderr = (stderr + text).slice(-STDERR_KEPT)));

  return {
    listen(onMessage, onFailure) {
      let unfinished = '';
      child.stdout.setEncoding('utf8').on('data', (text: string) => {
        const lines = (unfinished + text).split('\n');
        unfinished = lines.at(-1)!;
        if (lines.some((line) => Buffer.byteLength(line) > PAYLOAD_LIMIT)) {
          unfinished = '';
          return onFailure(unusableAnswer('the call', `it is over the limit of ${PAYLOAD_LIMIT} bytes`));
        }
        for (const message of lines.slice(0, -1).map((line) => messageIn(line, JSONRPCMessageSchema)))
          if (message) onMessage(message);
      });
      // The server's descendants may keep its output open after it exits.
      child.once('exit', () => setTimeout(() => void stop(), TIME_TO_CLOSE).unref());
      void closed.then(({ code, signal }) => {
        const said = step.mask(stderr).trim().slice(-STDERR_SHOWN);
        onFailure(unanswered('the call', `${command} ended with ${signal ?? `status ${code}`}${said && `: ${said}`}`));
      });
    },
    send(message, onSent) {
      onSent();
      child.stdin.write(`${stringifyJson(message)}\n`);
      return Promise.resolve();
    },
    async close() {
      child.stdin.end();
      await Promise.race([closed, sleep(TIME_TO_CLOSE, undefined, { ref: false })]);
      await stop();
    },
  };
}
