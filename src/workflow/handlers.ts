import { EngineError } from '../core/engine-error.ts';
import { Cancelled, Failure, messageOf, standardFailure, toProblem } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';
import { cancellation } from '../core/problem.ts';
import type { Handlers, Run } from '../core/run.ts';
import { suggestion } from '../core/suggest.ts';

type Handler = (input: never) => unknown;

const copy = (value: Json | undefined) => toPayload(value, 'a message') as never;

/** What a TypeScript workflow has said it answers. */
export class MessageHandlers implements Handlers {
  readonly queries = new Map<string, Handler>();
  readonly updates = new Map<string, { handler: Handler; validate?: Handler }>();
  private readonly signals = new Map<string, () => void>();

  constructor(private readonly run: Run) {}

  onSignal(type: string, handler: Handler): void {
    const { inbox, host } = this.run;
    this.signals.get(type)?.();
    const unsubscribe = inbox.subscribe((event) => {
      if (event.type !== type) return false;
      // Nobody awaits a handler, so there is nobody to give its failure to.
      Promise.resolve(copy(event.data))
        .then(handler)
        .catch((error: unknown) => (error instanceof Cancelled ? undefined : host.bug(error)));
      return true;
    });
    this.signals.set(type, unsubscribe);
  }

  /** From here on signals wait for the next generation, and updates are refused. */
  detach(): void {
    for (const unsubscribe of this.signals.values()) unsubscribe();
    this.updates.clear();
  }

  query(name: string, input: Json): Json {
    const handler = this.queries.get(name);
    if (!handler)
      throw new EngineError(
        'not-found',
        `the run has no query ${JSON.stringify(name)}${suggestion(name, this.queries.keys())}`,
      );
    const answer = handler(copy(input));
    if (answer instanceof Promise)
      throw new EngineError('invalid', `the handler of the query ${JSON.stringify(name)} must not be async`);
    return toPayload(answer, 'the answer');
  }

  update(id: string, name: string, input: Json): void {
    const { host } = this.run;
    this.answer(name, input).then(
      (output) => host.note({ kind: 'reply', id, output }),
      (error: unknown) => {
        if (!(error instanceof Failure || error instanceof Cancelled)) return host.bug(error);
        return host.note({
          kind: 'reply',
          id,
          error: error instanceof Failure ? toProblem(error) : cancellation('the run was cancelled'),
        });
      },
    );
  }

  private async answer(name: string, input: Json): Promise<Json> {
    const { handler, validate } = this.updates.get(name) ?? {};
    const refusal = (detail: string) => standardFailure('validation', detail, { retryable: false });
    if (!handler)
      throw refusal(`the run takes no update ${JSON.stringify(name)} now${suggestion(name, this.updates.keys())}`);
    try {
      // An async validator that rejected would otherwise let everything through.
      const validating = validate?.(copy(input));
      if (validating instanceof Promise) await validating;
    } catch (error) {
      throw error instanceof Failure ? error : refusal(messageOf(error));
    }
    return toPayload(await handler(copy(input)), 'the reply');
  }
}
