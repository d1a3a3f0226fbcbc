import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../core/engine-error.ts';
import type { Server } from './client/server.ts';

const TRY_AGAIN_AFTER = 500;

/**
 * Tracks an engine's calls to its server, so that the connection closes only after they end. Errors become
 * `EngineError`s.
 */
export class ServerCalls {
  private readonly inFlight = new Set<Promise<unknown>>();
  private readonly waits = new Set<AbortController>();
  private endedBy: EngineError | undefined;

  constructor(private readonly server: Server) {}

  ask<Answer>(asking: () => Promise<Answer>): Promise<Answer> {
    const call = asking().catch((error: unknown) => Promise.reject(this.server.explain(error)));
    const forget = () => this.inFlight.delete(call);
    this.inFlight.add(call);
    call.then(forget, forget);
    return call;
  }

  /** For a call that may take for ever. `end` cuts it short, and so does `stop`. */
  async long<Answer>(asking: () => Promise<Answer>, stop?: AbortSignal): Promise<Answer> {
    if (this.endedBy) throw this.endedBy;
    stop?.throwIfAborted();
    // Each call has its own controller, since the SDK never takes its listeners off a signal.
    const wait = new AbortController();
    const { signal } = wait;
    const abort = () => wait.abort(stop!.reason);
    stop?.addEventListener('abort', abort);
    this.waits.add(wait);
    try {
      return await this.ask(() => this.server.abortable(signal, asking));
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      stop?.removeEventListener('abort', abort);
      this.waits.delete(wait);
    }
  }

  /** Polls until there is an answer. A server that is unreachable for a time does not end the wait. */
  async until<Answer>(poll: () => Promise<Answer | undefined>, stop?: AbortSignal): Promise<Answer> {
    for (;;) {
      const answer = await this.long(poll, stop).catch((error: unknown) => {
        if (this.endedBy || !(error instanceof EngineError && error.code === 'unavailable')) throw error;
        return sleep(TRY_AGAIN_AFTER, undefined);
      });
      if (answer !== undefined) return answer;
    }
  }

  async end(reason: EngineError): Promise<void> {
    this.endedBy ??= reason;
    for (const wait of this.waits) wait.abort(this.endedBy);
    await Promise.allSettled(this.inFlight);
  }
}
