import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import type { Failure } from '../../../core/failure.ts';
import { optionalPeer } from '../../optional-peer.ts';
import { misconfigured } from '../http/input.ts';

export const loadSdk = optionalPeer({
  neededBy: 'MCP',
  install: '@modelcontextprotocol/sdk@1',
  toError: misconfigured,
  load: (explain) =>
    Promise.all([
      import('@modelcontextprotocol/sdk/client/index.js').catch(explain),
      import('@modelcontextprotocol/sdk/types.js').catch(explain),
    ]),
});

/**
 * A transport to an MCP server. The SDK's transports cannot tell whether a failed request was received, and its stdio
 * transport would bypass our rules for child processes.
 */
export interface McpTransport {
  /** Called first, and once. */
  listen(onMessage: (message: unknown) => void, onFailure: (failure: Failure) => void): void;
  /** Rejects with a Failure that says whether the server may have the message. */
  send(message: JSONRPCMessage, onSent: () => void): Promise<void>;
  setProtocolVersion?: (version: string) => void;
  close(): Promise<void>;
}

/** How long a server has to shut down. */
export const TIME_TO_CLOSE = 1000;
