import { Failure } from 'unwind';
import { hang, openTestEngine, slow } from 'unwind/testing';
import { vi } from 'vitest';
import { keyOf } from '../../../src/core/keys.ts';
import { StepDriver } from '../../../src/hosts/embedded/drivers/step.ts';
import { FAILURES_BEFORE_SLOWING } from '../../../src/verify/explore/play/attempts.ts';
import { play } from '../../../src/verify/explore/play/play.ts';
import { readSubject } from '../../../src/verify/explore/read/subject.ts';
import { numbered } from '../guarantees/generate.ts';
import { asCode, asFile } from '../guarantees/write.ts';

// Plays one schedule in the explorer, and then has the same things go wrong on the embedded host.

const HOUR = 3_600_000;
const NEVER = 1000 * HOUR;

/** The steps of a plan. A step may be refused by its own code, as well as by a fault. */
const stepsFor = (nodes) => ({
  act({ node }, { idempotencyKey }) {
    if (nodes[node].isDeclined) throw new Failure({ type: 'Declined', retryable: false, newKey: true });
    return { token: `${node} ${idempotencyKey}` };
  },
  takeBack: (_, { idempotencyKey }) => ({ took: idempotencyKey }),
  woke: () => null,
});

/** Idempotency keys derive from a random nonce, so each is replaced by its place in the order of first use. */
function withNumberedKeys(account) {
  const keys = [...new Set(account.attempts.map(({ key }) => key))];
  const text = keys.reduce((text, key, index) => text.replaceAll(key, `key ${index}`), JSON.stringify(account));
  return JSON.parse(text);
}

function canHappenOnHost(trace) {
  // A host repeats a step as soon as it has recovered from a crash, before it can hear of a cancel.
  const cancelsAtRecovery = ({ kind }, index) => kind === 'cancel' && trace[index - 1]?.fault?.kind === 'crash';
  // The explorer skips time during a long outage, on purpose.
  const failing = trace.filter(({ fault }) => fault?.lasts).map(({ request }) => request.task);
  const isLongOutage = (task) => failing.filter((other) => other === task).length > FAILURES_BEFORE_SLOWING;
  return !trace.some(cancelsAtRecovery) && !failing.some(isLongOutage);
}

/** Each pick takes one of the faults that could come after those taken so far. */
async function playPicks(subject, picks) {
  let played = await play(subject, []);
  for (const pick of picks) {
    // A step that is held up has no attempt in the explorer, so there is nothing to act out on a host.
    const offered = played.choices.passed.filter(({ id }) => !id.startsWith('slow:'));
    if (offered.length === 0) break;
    const turns = [...played.choices.taken, offered[pick % offered.length]].map(({ id }) => id);
    const next = await play(subject, turns);
    if (canHappenOnHost(next.trace)) played = next;
  }
  return played;
}

function accountOfExplorer({ trace, runs: [root] }) {
  const numbers = new Map();
  const attempts = trace
    .filter(({ kind }) => kind === 'attempt')
    .map(({ request, time }) => {
      numbers.set(request, (numbers.get(request) ?? 0) + 1);
      const { step, input, keySeed, undoing = false } = request;
      return { step, input, key: keyOf(keySeed), attempt: numbers.get(request), undo: undoing, time };
    });
  const outcomes = trace.filter(({ kind }) => kind === 'outcome').map(({ outcome }) => outcome);
  const incidents = root.state.incidents.filter(({ quiet }) => !quiet).map(({ kind }) => kind);
  return { attempts, outcomes, incidents, status: root.ending?.status ?? 'blocked' };
}

/** What a step must do on a real host to meet the fault that the explorer gave this attempt. */
function replyFor({ fault, request, time }, trace, steps) {
  const { attemptTimeout, totalTimeout = Infinity } = request.policy;
  const scheduledAt = trace.find((other) => other.request === request).time;
  const timeout = Math.min(attemptTimeout, scheduledAt + totalTimeout - time);
  if (!fault) return slow(1, steps[request.step]);
  if (fault.kind === 'silent') return hang();
  if (fault.kind === 'late') return slow(timeout + 1, steps[request.step]);
  if (fault.kind === 'hangs' || fault.kind === 'crash') return slow(NEVER);
  return slow(1, new Failure({ ...fault.error, outcomeUnknown: fault.kind === 'lost' || fault.kind === 'kept' }));
}

async function accountOfHost(source, steps, { trace }) {
  const script = trace.filter(({ kind }) => kind === 'attempt').map((attempt) => replyFor(attempt, trace, steps));
  const reply = () => script.shift() ?? slow(NEVER);
  const replies = Object.fromEntries(Object.keys(steps).map((name) => [name, reply]));
  const finish = vi.spyOn(StepDriver.prototype, 'finish');
  const engine = await openTestEngine({ workflows: [source], steps, replies, now: trace[0].time });
  const advanceTo = (time) => engine.advance(time - engine.now.getTime());
  try {
    await engine.start('main', {}, { id: 'explore' });
    for (const { kind, fault, time } of trace) {
      if (kind === 'cancel') await advanceTo(time).then(() => engine.run('explore').cancel());
      if (fault?.kind === 'crash') await advanceTo(time + 1).then(() => engine.crash());
    }
    await advanceTo(trace.at(-1).time + HOUR);
    const { status, incidents } = await engine.run('explore').show();
    const attempts = engine.calls.map(({ step, input, idempotencyKey: key, attempt, undo, at }) => ({
      ...{ step, input, key, attempt, undo },
      time: Date.parse(at),
    }));
    const outcomes = finish.mock.calls.map(([outcome]) => outcome);
    return { attempts, outcomes, incidents: incidents.map(({ kind }) => kind), status };
  } finally {
    finish.mockRestore();
    await engine.close();
  }
}

/** Each side's account of one generated schedule: attempts with their keys and times, outcomes, incidents and status. */
export async function playOnBoth({ language, plan: given, picks }, folder) {
  const { plan, nodes } = numbered(given);
  const source = language === 'file' ? folder.write('main.json', asFile(plan)) : asCode(plan, nodes, () => {});
  const steps = stepsFor(nodes);
  const subject = await readSubject(source, { workflow: 'main', input: {}, fakes: () => ({ steps }) });
  const played = await playPicks(subject, picks);
  const explorer = withNumberedKeys(accountOfExplorer(played));
  const host = withNumberedKeys(await accountOfHost(source, steps, played));
  return { explorer, host, turns: played.choices.taken.map(({ id }) => id) };
}
