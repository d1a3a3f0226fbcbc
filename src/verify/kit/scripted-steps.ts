import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { types } from 'node:util';
import { EngineError } from '../../core/engine-error.ts';
import type { StepRequest } from '../../core/host.ts';
import type { Json } from '../../core/json.ts';
import { suggestion } from '../../core/suggest.ts';
import { taskName } from '../../hosts/run-view.ts';
import { withPermanentErrors } from '../../steps/permanent.ts';
import { type StepFunction, StepRegistry } from '../../steps/registry.ts';
import type { Time } from '../../steps/time.ts';
import { subscriptionOf } from '../subscription.ts';
import { Act, type Reply, type ReplyContext } from './replies.ts';
import type { Script } from './script.ts';

const never = () => new Promise<never>(() => {});

const inStep = new AsyncLocalStorage<true>();

/** Whether the caller is a step, which must not wait for all steps to end. */
export const isInStep = (): boolean => inStep.getStore() === true;

/** A subscription's reply is its next message, or null if none comes for as long as the step waits. */
async function asReceived(result: unknown, wait: number, context: ReplyContext) {
  const message = (await result) ?? null;
  if (message !== null) return { message };
  await Promise.race([context.sleep(wait), once(context.step.signal, 'abort')]);
  return { idle: true };
}

/** The steps of one process. They answer from the script, or else from the test's module, and never from a connector. */
export class ScriptedSteps extends StepRegistry {
  /** The test's own functions that have not returned. Virtual time waits for them. */
  readonly running = new Set<{ step: string; since: number }>();
  /** Set when a step was called that the test has no answer for. */
  unanswered: EngineError | undefined;
  /** The simulated process has died, so its remaining work must call no more steps. */
  isDead = false;

  constructor(
    module: object | undefined,
    private readonly script: Script,
    private readonly time: Time,
  ) {
    super(module);
  }

  /** A task may have replies under its own name, so any step may exist. */
  override find(name: string): StepFunction {
    return super.find(name) ?? never;
  }

  override functionFor(request: StepRequest): StepFunction {
    return (input, step) => {
      const subscription = subscriptionOf(request);
      if (subscription && subscription.action !== 'receive') return {};
      const found = this.isDead ? undefined : this.replyTo(request);
      if (!found) return never();
      const context: ReplyContext = {
        request,
        input: input as Json,
        step,
        sleep: (milliseconds) => new Promise((resolve) => this.time.setTimeout(resolve, milliseconds)),
        play: (reply) => this.play(reply, context),
      };
      const play = withPermanentErrors<StepFunction>(() => context.play(found.reply), this.find(request.step));
      const result = this.script.record(context, this.time.now(), async () => await play(input, step));
      return subscription ? asReceived(result, subscription.wait, context) : result;
    };
  }

  private replyTo(request: StepRequest): { reply: Reply } | undefined {
    const { step } = request;
    const isCallable = this.names.includes(step) && !this.isTransactional(step);
    const found = this.script.next(request) ?? (isCallable ? { reply: this.find(step) } : undefined);
    if (found) return found;
    const task = taskName(request.task);
    const names = task === step ? JSON.stringify(step) : `${JSON.stringify(task)} or ${JSON.stringify(step)}`;
    const known = this.isTransactional(step)
      ? '. It runs in a transaction, and the test engine has no PostgreSQL'
      : suggestion(task, [...this.script.names, ...this.names]);
    this.unanswered ??= new EngineError('not-found', `${task} was called, and \`replies\` has no ${names}${known}`);
    return undefined;
  }

  private async play(reply: Reply, context: ReplyContext): Promise<unknown> {
    if (reply instanceof Act) return reply.perform(context);
    // Some test runners give each test file an Error class of its own.
    if (reply instanceof Error || types.isNativeError(reply)) throw reply;
    if (typeof reply !== 'function') return reply;
    const work = { step: context.request.step, since: performance.now() };
    this.running.add(work);
    let result;
    try {
      result = await inStep.run(true, reply as StepFunction, context.input, context.step);
    } finally {
      this.running.delete(work);
    }
    return result instanceof Act ? result.perform(context) : result;
  }
}
