import { once } from 'node:events';
import type { MiddlewareHandler } from 'hono';
import { isFinished, RUN_STATUSES, type RunStatus } from '../core/status.ts';
import type { Engine } from '../engine/engine.ts';
import type { ApiContext, ApiEnvironment } from './context.ts';
import { bindingsOf } from './node.ts';
import { RequestError } from './problems.ts';
import { RunLimit } from './run-limit.ts';

export interface LimitOptions {
  maxRequests: number;
  maxRunning: number;
  maxUnfinished?: number;
}

export const DEFAULT_LIMITS = { maxRequests: 500, maxRunning: 5000 };

/** Each lane has its own limit, so that a flood of starts or of waiting requests does not lock an operator out. */
type Lane = 'starts and events' | 'waiting requests' | 'updates' | 'requests';

function laneOf({ req }: ApiContext): Lane {
  if (req.path.includes('/updates/')) return 'updates';
  if (req.query('wait') !== undefined || req.path.endsWith('/live')) return 'waiting requests';
  return req.method === 'POST' && /^\/api\/runs$|\/events$/.test(req.path) ? 'starts and events' : 'requests';
}

/** Rejects requests at once when they would otherwise pile up. */
export class Limits {
  private readonly inFlight: Record<Lane, Set<Promise<unknown>>> = {
    'starts and events': new Set(),
    'waiting requests': new Set(),
    updates: new Set(),
    requests: new Set(),
  };
  private readonly runLimits: RunLimit[];
  private starting = 0;
  private unanswered = 0;

  constructor(
    engine: Engine,
    private readonly options: LimitOptions,
  ) {
    const { maxRunning, maxUnfinished } = options;
    const unfinished = RUN_STATUSES.filter((status) => !isFinished(status));
    const counter = (statuses: RunStatus[]) => async () =>
      (await Promise.all(statuses.map((status) => engine.count({ status })))).reduce((sum, count) => sum + count);
    this.runLimits = [
      new RunLimit(counter(['pending', 'running']), maxRunning, 'running runs (--max-running)'),
      ...(maxUnfinished
        ? [new RunLimit(counter(unfinished), maxUnfinished, 'unfinished runs (--max-unfinished)')]
        : []),
    ];
  }

  /** A request holds its slot until both its handler has finished and its response has been sent. */
  readonly admitRequest: MiddlewareHandler<ApiEnvironment> = (context, next) => {
    const lane = laneOf(context);
    const { maxRequests } = this.options;
    const slots = this.inFlight[lane];
    if (slots.size + (lane === 'updates' ? this.unanswered : 0) >= maxRequests)
      throw new RequestError('overloaded', `the limit of ${maxRequests} ${lane} at once (--max-requests) is reached`);
    const outgoing = bindingsOf(context.req.raw)?.outgoing;
    const closed = outgoing?.closed === false ? once(outgoing, 'close') : undefined;
    const handled = next();
    const finished = handled.then(() => context.var.streaming);
    const slot: Promise<unknown> = Promise.allSettled([finished, closed]).then(() => slots.delete(slot));
    slots.add(slot);
    return handled;
  };

  /** An update whose caller has stopped waiting holds a slot until the reply comes. */
  holdUntil(reply: Promise<unknown>): void {
    this.unanswered++;
    void Promise.allSettled([reply]).then(() => this.unanswered--);
  }

  async admitRun<Run>(start: () => Promise<Run>): Promise<Run> {
    for (const limit of this.runLimits) await limit.admit(this.starting);
    this.starting++;
    return start().finally(() => this.starting--);
  }

  /** Resolves when all that is in flight now has ended. */
  settled(): Promise<unknown> {
    return Promise.allSettled(Object.values(this.inFlight).flatMap((lane) => [...lane]));
  }
}
