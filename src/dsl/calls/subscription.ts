import { z } from 'zod';
import type { SUBSCRIPTION_ACTIONS, SubscriptionConnection } from '../../core/calls.ts';
import { Cancelled, Failure, standardFailure } from '../../core/failure.ts';
import { stringifyJson } from '../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { keyOf } from '../../core/keys.ts';
import { PAYLOAD_LIMIT } from '../../core/payload.ts';
import type { Place } from '../../core/place.ts';
import type { StepPolicy } from '../../core/policy.ts';
import { Scope } from '../../core/scope.ts';
import { callStep } from '../../core/step.ts';
import { compileCondition, compileTimed, type Value } from '../compile/expression.ts';
import { duration, durationIn, fields, map, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { secretsOf } from '../compile/step.ts';
import { compileIterator } from '../events/iterator.ts';
import type { Activation } from '../interpret/activation.ts';
import { boundary, type ListFrame } from '../interpret/list.ts';
import { SubscriptionBuffer, type SubscriptionBufferState } from './subscription-buffer.ts';
import type { Series } from './call-input.ts';

/** A step waits this long for a message before another takes its place. */
const LONGEST_WAIT = 10 * 60_000;
/** Added to a step's timeout, for reading the document and connecting. */
const TIME_TO_CONNECT = 30_000;
const TIME_TO_CLOSE = 10_000;

export const subscriptionShape = z.lazy(() =>
  fields({
    filter: text.optional(),
    consume: fields({
      amount: z.int().min(0).optional(),
      while: text.optional(),
      until: text.optional(),
      for: duration.optional(),
    }).refine(
      (policy) => ['amount', 'while', 'until'].filter((key) => key in policy).length === 1,
      'give one of `amount`, `while` and `until`',
    ),
    foreach: map.optional(),
  }),
);

/** A subscription's progress, which is saved in the run's state. */
interface SubscriptionState extends SubscriptionBufferState {
  /** The call's `with`, evaluated once: a later `$context` must not lead to another channel. */
  input: JsonObject;
  endsAt?: number;
  steps: number;
  cursor: Json;
  lastId: Json;
  count: number;
  /** The output so far, and its size. An endless subscription drops the output when it passes the size limit. */
  consumed: Json[];
  size: number;
  /** Received, and not yet through `foreach`. */
  current?: { message: Json };
  pass?: ListFrame;
}

const WARNINGS = {
  gap: 'has a gap: it had to connect again, and any messages that were sent meanwhile are missing',
  repeat: 'may have a message twice: the broker delivered it again, and it has no id to tell it from the last',
};

const overLimit = () =>
  standardFailure(
    'runtime',
    `the messages are over the limit of ${PAYLOAD_LIMIT} bytes: keep less of each, with foreach.output.as`,
    {
      status: 413,
      title: 'Unusable Payload',
      retryable: false,
    },
  );

/**
 * Each step receives one message, so that no message is acknowledged before it is recorded and none is taken after the
 * last.
 */
export function compileSubscription(
  site: Site,
  pointer: string,
  written: z.infer<typeof subscriptionShape>,
  input: Value,
): Series {
  const { consume, foreach } = written;
  const filter = compileCondition(site.at('filter'), written.filter);
  const whileCondition = compileCondition(site.at('consume', 'while'), consume.while);
  const untilCondition = compileCondition(site.at('consume', 'until'), consume.until);
  const lifetime =
    consume.for === undefined ? undefined : compileTimed(site.at('consume', 'for'), consume.for, durationIn);
  const iterate = foreach && compileIterator(site.at('foreach'), `${pointer}/foreach`, foreach);
  // With a constant condition, nothing will ever read the list.
  const condition = consume.while ?? consume.until ?? '';
  const mayBeEndless =
    iterate !== undefined && lifetime === undefined && /^\s*(\$\{)?\s*(true|false)\s*\}?\s*$/.test(condition);

  function begin(active: Activation): SubscriptionState {
    const endsAt = lifetime && active.now() + lifetime(active.input, active);
    return {
      input: input(active.input, active) as JsonObject,
      endsAt,
      steps: 0,
      cursor: null,
      lastId: null,
      count: 0,
      consumed: [],
      size: 0,
    };
  }

  return (policyOf, settings) => async (active, place) => {
    const state = active.state(() => begin(active));
    const id = keyOf(active.run.keyAt(active.position).seed);
    const warn = (doubt: keyof typeof WARNINGS) =>
      active.run.host.note({
        kind: 'log',
        level: 'warn',
        message: `the subscription at ${active.task.pointer} ${WARNINGS[doubt]}`,
      });
    const buffer = new SubscriptionBuffer(active.run, id, state, () => warn('gap'));
    /** The scope of the step that is waiting for a message. */
    let receiving: Scope | undefined;

    async function callAction(action: (typeof SUBSCRIPTION_ACTIONS)[number], at: Place, policy: StepPolicy, wait = 0) {
      const output = await callStep(active.run, active.below(at, `${action}@${state.steps++}`), {
        task: active.task.pointer,
        step: 'asyncapi',
        input: { ...state.input, subscription: { id, action, wait, cursor: state.cursor, lastId: state.lastId } },
        policy: { ...policy, readOnly: true },
        patient: action === 'receive' && undefined,
        settings,
        secrets: secretsOf(active),
      });
      return isObject(output) ? output : {};
    }

    /** These actions do not affect the task's outcome. An unacknowledged message is only delivered again. */
    const callIgnoringFailure = (action: 'acknowledge' | 'close', at: Place) =>
      callAction(action, at, { attemptTimeout: TIME_TO_CLOSE }).catch((error: unknown) => {
        if (!(error instanceof Failure)) throw error;
      });

    function policyFor(wait: number): StepPolicy {
      const policy = { ...policyOf(active.input, active), ...active.context.inherited?.policy };
      const { retry, dependency, tenant, failFast, attemptTimeout = TIME_TO_CONNECT } = policy;
      return { retry, dependency, tenant, failFast, attemptTimeout: wait + attemptTimeout };
    }

    /** Saves the cursor from a step's output, and returns the next message. */
    function take({ idle, cursor = null, id: lastId = null, message = {}, connection, number, doubt }: JsonObject) {
      if (doubt === 'gap' || doubt === 'repeat') warn(doubt);
      if (connection)
        buffer.add(connection as SubscriptionConnection, idle ? undefined : { message, number: Number(number) });
      if (idle) return undefined;
      Object.assign(state, { cursor, lastId });
      return connection ? buffer.next() : { message };
    }

    /** Receives the next message into `state.current`. Resolves with false when the subscription should end. */
    async function receive(): Promise<boolean> {
      const left = (state.endsAt ?? Infinity) - active.now();
      if (left <= 0 || state.count === consume.amount || whileCondition?.(state.consumed, active) === false)
        return false;
      let next = buffer.next();
      if (!next) {
        const wait = Math.min(left, LONGEST_WAIT);
        const scope = (receiving = place.scope.child());
        try {
          const output = await callAction('receive', { ...place, scope }, policyFor(wait), wait);
          next = take(output);
          if (output.idle) return wait < left || output.early === true || scope.cancelled;
        } catch (error) {
          if (!(error instanceof Cancelled) || place.scope.cancelled) throw error;
        } finally {
          scope.close();
          receiving = undefined;
        }
      }
      if (!next || (filter && !filter(next.message, active))) return true;
      state.current = next;
      // The tasks of `foreach` may outlast the connection, and the broker would then deliver the message again.
      if (foreach?.do !== undefined) await callIgnoringFailure('acknowledge', place);
      return true;
    }

    async function consumeAll(): Promise<Json> {
      for (;;) {
        await boundary(active.context, place);
        if (!state.current && !(await receive())) break;
        if (!state.current) continue;
        const { message } = state.current;
        const item = iterate ? await iterate(message, state.count, active, place, state) : message;
        state.current = undefined;
        state.count++;
        state.size += stringifyJson(item).length + 1;
        if (state.size <= PAYLOAD_LIMIT) state.consumed.push(item);
        else if (mayBeEndless) state.consumed = [];
        else throw overLimit();
        if (untilCondition?.(state.consumed, active)) break;
      }
      return state.consumed;
    }

    const stopWatching = buffer.watch(() => receiving?.cancel());
    try {
      return await consumeAll();
    } finally {
      stopWatching();
      buffer.discard();
      await callIgnoringFailure('close', { ...place, scope: new Scope() });
    }
  };
}
