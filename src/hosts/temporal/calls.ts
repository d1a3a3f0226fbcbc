import { setTimeout as sleep } from 'node:timers/promises';
import { EngineError } from '../../core/engine-error.ts';
import type { Server } from './client/server.ts';

const TRY_AGAIN_AFTER = 500;

/** An engine's calls to its server. The connection outlives them, and they fail with the engine's own errors. */
export class Calls {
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

  /** For a call that may take for ever. `end` cuts it short, and so does aborting `wait`. */
  async long<Answer>(asking: () => Promise<Answer>, wait = new AbortController()): Promise<Answer> {
    const { signal } = wait;
    if (this.endedBy) throw this.endedBy;
    this.waits.add(wait);
    try {
      return await this.ask(() => this.server.abortable(signal, asking));
    } catch (error) {
      throw signal.aborted ? signal.reason : error;
    } finally {
      this.waits.delete(wait);
    }
  }

  /** Looks until there is an answer. A server that is unreachable for a time does not end the wait. */
  until<Answer>(look: () => Promise<Answer | undefined>, wait = new AbortController()): Promise<Answer> {
    return this.long(async () => {
      for (;;) {
        wait.signal.throwIfAborted();
        const answer = await look().catch((cause: unknown) => {
          const error = this.server.explain(cause);
          if (wait.signal.aborted || !(error instanceof EngineError && error.code === 'unavailable')) throw error;
          return sleep(TRY_AGAIN_AFTER, undefined);
        });
        if (answer !== undefined) return answer;
      }
    }, wait);
  }

  async end(reason: EngineError): Promise<void> {
    this.endedBy ??= reason;
    for (const wait of this.waits) wait.abort(this.endedBy);
    await Promise.allSettled(this.inFlight);
  }
}
