import { EngineError } from '../core/engine-error.ts';
import { Cancelled, Failure, messageOf, standardFailure } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';
import { cancellation, type Problem } from '../core/problem.ts';
import { recordable } from '../core/recordable.ts';
import type { WorkflowHandlers, CoreRun } from '../core/run.ts';
import { suggestion } from '../core/suggest.ts';
import { ReceiveTracker } from './receives.ts';
import { type Region, unwrapAggregate } from './region.ts';
import { fromWorkflow } from './values.ts';

type Handler = (input: never) => unknown;

const copy = (value: Json | undefined) => toPayload(value, 'a message') as never;

/** The signal, query and update handlers that a TypeScript workflow has registered. */
export class MessageHandlers implements WorkflowHandlers {
  // These are created on first use, since most workflows register no handler.
  queries: Map<string, Handler> | undefined;
  updates: Map<string, { handler: Handler; validate?: Handler }> | undefined;
  private signals: Map<string, () => void> | undefined;
  private unanswered: Set<string> | undefined;
  private tracker: ReceiveTracker | undefined;
  private isDetached = false;
  /** Present while the run waits for its lock: the updates that have come. */
  private held: Parameters<WorkflowHandlers['update']>[] | undefined;

  constructor(
    private readonly run: CoreRun,
    /** The region of the workflow's own function. */
    readonly root: Region,
  ) {}

  get receives(): ReceiveTracker {
    return (this.tracker ??= new ReceiveTracker(this.root));
  }

  /** Whether a signal or an update could still run the workflow's code. */
  get isListening(): boolean {
    return this.signals !== undefined || this.updates !== undefined;
  }

  onSignal(type: string, handler: Handler): void {
    if (this.isDetached) return;
    const { inbox, host } = this.run;
    this.signals?.get(type)?.();
    const unsubscribe = inbox.subscribe((event) => {
      if (event.type !== type) return false;
      // Nothing awaits a signal handler, so any error but a cancellation blocks the run.
      Promise.resolve(copy(event.data))
        .then(handler)
        .catch((error: unknown) => (unwrapAggregate(error) instanceof Cancelled ? undefined : host.bug(error)));
      return true;
    }, type);
    (this.signals ??= new Map()).set(type, unsubscribe);
  }

  /** After this call, signals stay in the inbox for continue-as-new, and updates are refused. */
  detach(): void {
    this.isDetached = true;
    this.signals?.forEach((unsubscribe) => unsubscribe());
    this.updates = undefined;
  }

  /** Fails each update whose handler was still running when the workflow's function ended. */
  refuseUnanswered(): void {
    for (const id of this.unanswered ?? [])
      this.reply(id, { error: cancellation('the workflow ended before it answered') });
  }

  /** The workflow's function registers its handlers only once the run has its lock. */
  async holdDuring(waitForLock: Promise<void>): Promise<void> {
    this.held = [];
    try {
      await waitForLock;
    } catch (error) {
      this.refuseUnanswered();
      this.held = undefined;
      throw error;
    }
  }

  releaseHeld(): void {
    const { held = [] } = this;
    this.held = undefined;
    for (const update of held) this.update(...update);
  }

  query(name: string, input: Json): Json {
    if (this.held) throw new EngineError('conflict', 'the run answers no queries before it has its lock');
    const handler = this.queries?.get(name);
    if (!handler)
      throw new EngineError(
        'not-found',
        `the run has no query ${JSON.stringify(name)}${suggestion(name, this.queries?.keys() ?? [])}`,
      );
    const answer = handler(copy(input));
    if (!(answer instanceof Promise)) return fromWorkflow(answer, 'the answer');
    answer.catch(() => {});
    throw new EngineError('invalid', `the handler of the query ${JSON.stringify(name)} must not be async`);
  }

  update(id: string, name: string, input: Json): void {
    (this.unanswered ??= new Set()).add(id);
    if (this.held) return void this.held.push([id, name, input]);
    this.answer(name, input).then(
      (output) => this.reply(id, { output }),
      (thrown: unknown) => {
        const error = unwrapAggregate(thrown);
        if (error instanceof Failure) return this.reply(id, { error: recordable(error) });
        if (error instanceof Cancelled) return this.reply(id, { error: cancellation('the run was cancelled') });
        return this.run.host.bug(error);
      },
    );
  }

  private reply(id: string, reply: { output: Json } | { error: Problem }): void {
    if (this.unanswered?.delete(id)) this.run.host.note({ kind: 'reply', id, ...reply });
  }

  private async answer(name: string, input: Json): Promise<Json> {
    const { handler, validate } = this.updates?.get(name) ?? {};
    const refusal = (detail: string) => standardFailure('validation', detail, { retryable: false });
    if (!handler)
      throw refusal(
        `the run takes no update ${JSON.stringify(name)} now${suggestion(name, this.updates?.keys() ?? [])}`,
      );
    try {
      // An async validator is awaited, or its rejection would not refuse the update.
      const validating = validate?.(copy(input));
      if (validating instanceof Promise) await validating;
    } catch (error) {
      throw error instanceof Failure ? error : refusal(messageOf(error));
    }
    return fromWorkflow(await handler(copy(input)), 'the reply', this.run.host);
  }
}
