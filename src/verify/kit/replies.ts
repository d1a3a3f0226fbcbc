import { type Duration, toMilliseconds } from '../../core/duration.ts';
import type { StepRequest } from '../../core/host.ts';
import type { Json } from '../../core/json.ts';
import type { ConnectorContext, StepContext } from '../../steps/context.ts';

/** The attempt that a reply is for, and what the kit lets it do. */
export interface ReplyContext {
  request: StepRequest;
  input: Json;
  step: ConnectorContext;
  /** In virtual time. */
  sleep(milliseconds: number): Promise<void>;
  play(reply: Reply): Promise<unknown>;
}

/** A reply that controls the attempt, as `slow`, `hang` and `response` do. */
export class Act {
  constructor(readonly perform: (context: ReplyContext) => unknown) {}
}

/** An error is thrown, a function is called as the step, and any other value is the step's output. */
export type Reply = Act | Error | ((input: never, step: StepContext) => unknown) | Json | object | undefined;

/** Gives `reply` after this much virtual time, even if the attempt was told to stop meanwhile. */
export function slow(duration: Duration, reply: Reply = null): Act {
  const milliseconds = toMilliseconds(duration);
  return new Act((context) => context.sleep(milliseconds).then(() => context.play(reply)));
}

/** Gives nothing until the attempt times out or is told to stop. Its outcome is then unknown. */
export function hang(): Act {
  return new Act(async ({ step: { signal } }) => {
    if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
    throw new Error('the step never replied', { cause: signal.reason });
  });
}
