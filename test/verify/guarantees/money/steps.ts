import { Failure } from 'unwind';
import { response } from 'unwind/testing';
import { abortFailure } from '../../../../src/steps/connectors/http/failures.ts';
import { Act } from '../../../../src/verify/kit/replies.ts';
import { permanent } from '../../../support/steps.ts';

const aborted = (signal) =>
  new Promise((resolve) => (signal.aborted ? resolve() : signal.addEventListener('abort', resolve)));

/** The steps that a user would write for the provider, and `call: http` to it, as replies for the test kit. */
export function repliesFor(provider, { nodes, traits, now, price }) {
  /** The provider's answer, or undefined if the attempt was told to stop first. The request goes on regardless. */
  async function ask(action, body, { step, sleep, input }, heedsSignal = true) {
    const request = provider.send(action, step.idempotencyKey, body, now());
    traits.add(input.endpoint ? 'via http' : 'via step');
    if (body.reference) traits.add(`reference ${nodes[body.node].reference}`);
    if (request.isReplyLost) return void (await aborted(step.signal));
    if (!request.answer) {
      const answered = sleep(request.answeredAt - now());
      await (heedsSignal ? Promise.race([answered, aborted(step.signal)]) : answered);
      provider.catchUp(now());
    }
    return request.answer;
  }

  const own = (action) =>
    new Act(async (cue) => {
      const { via } = nodes[cue.input.node];
      const answer = await ask(action, cue.input, cue, via !== 'step that ignores its signal');
      if (!answer) throw cue.step.signal.reason;
      const { status, body } = answer;
      if (status === 200) return body;
      if (status === 402) throw permanent('Declined', via === 'step that asks for new keys' && { newKey: true });
      // A busy key says nothing of what the request that has it will do.
      if (status === 409) throw new Failure({ type: 'KeyBusy', status, outcomeUnknown: true });
      throw new Failure({ type: 'ProviderError', status, retryable: status !== 400 });
    });

  const http = new Act(async (cue) => {
    const { endpoint, body } = cue.input;
    const url = new URL(endpoint.uri ?? endpoint);
    const answer = await ask(url.pathname.slice(1), body, cue);
    if (!answer) throw abortFailure({ method: 'POST', url }, cue.step.signal.reason, true);
    return cue.play(response(answer.status, answer.body));
  });

  const checks = new Map();
  const check = new Act(({ input: { node }, step }) => {
    checks.set(node, (checks.get(node) ?? 0) + 1);
    if (!nodes[node].refuses[checks.get(node) - 1]) return null;
    provider.note(now(), `check ${node} refuses ${step.runId.slice(0, 10)}`);
    throw permanent();
  });

  return {
    ...Object.fromEntries(['charge', 'refund', 'void', 'ship', 'payout'].map((action) => [action, own(action)])),
    quote: new Act(() => ({ cents: price() })),
    ...{ heads: null, tails: null, http, check },
  };
}
