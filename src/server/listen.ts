import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import { checkExposure, type Tokens } from './access.ts';

/** Resolves with the server's URL. */
export async function listen(
  server: Server,
  { address: given, port, tokens }: { address: string; port: number; tokens: Tokens },
): Promise<string> {
  try {
    const { address, family } = await lookup(given);
    checkExposure(address, tokens);
    await once(server.listen(port, address), 'listening');
    return `http://${family === 6 ? `[${address}]` : address}:${(server.address() as AddressInfo).port}`;
  } catch (cause) {
    if (cause instanceof EngineError) throw cause;
    const reason =
      (cause as NodeJS.ErrnoException).code === 'EADDRINUSE'
        ? 'it is in use, so choose another --port'
        : messageOf(cause);
    throw new EngineError('unavailable', `cannot listen on port ${port} of ${given}: ${reason}`, { cause });
  }
}
