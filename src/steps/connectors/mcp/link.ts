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
 * A way to a server. The SDK's own transports are not used: they cannot tell whether a request that failed was
 * received, and the one for stdio would start a process outside the rules for processes.
 */
export interface Link {
  /** Called first, and once. */
  listen(onMessage: (message: unknown) => void, onFailure: (failure: Failure) => void): void;
  /** Rejects with a Failure that says whether the server may have the message. */
  send(message: JSONRPCMessage, onSent: () => void): Promise<void>;
  setProtocolVersion?: (version: string) => void;
  close(): Promise<void>;
}

/** How long a server has to take leave. */
export const TIME_TO_CLOSE = 1000;
