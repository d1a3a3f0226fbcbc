import assert from 'node:assert';
import { isDeepStrictEqual } from 'node:util';
import { ID } from './trial.ts';

// Each check holds what the services saw against what the database says. They share no code with the engine.

const FINISHED = /completed|faulted|cancelled/;
const rootOf = (views) => views.find(({ id }) => id === ID);
const attemptsIn = (views) => views.flatMap(({ attempts }) => attempts);

/** For each restart: what was on disk, and the calls that were made before it and after it. */
const restartsOf = ({ lives, world }) =>
  lives.slice(1).map((life, index) => {
    const isEarlier = (call) => lives.indexOf(call.life) <= index;
    return {
      life,
      index,
      before: world.calls.filter(isEarlier),
      after: world.calls.filter((call) => !isEarlier(call)),
    };
  });

function startedRunSurvives({ lives }) {
  for (const { wasStarted, found } of lives) assert(!wasStarted || rootOf(found), 'the run was lost');
  const views = lives.at(-1).left;
  const isHeld = views.some(({ incidents }) => incidents.some(({ blocks }) => blocks));
  for (const { id, status } of views) assert(FINISHED.test(status) || isHeld, `${id} is ${status} for ever`);
}

function keysHold({ world }) {
  const latest = new Map();
  const undone = new Set();
  for (const { step, who, key, input } of world.calls) {
    assert.equal(world.callFor(key).who, who, 'two steps share a key');
    const earlier = latest.get(who) ?? key;
    assert(earlier === key || undone.has(earlier), `${who} changed its key`);
    assert(!undone.has(key), `${who} kept its key after it was undone`);
    latest.set(who, key);
    if (step === 'takeBack') undone.add(input.key);
  }
}

function outcomesAreRecorded(trial) {
  for (const { life, index, before, after } of restartsOf(trial)) {
    const recorded = attemptsIn(life.found);
    for (const { who, key, attempt, input } of before) {
      const isRecorded = recorded.some((one) => one.idempotencyKey === key && one.attempt === attempt);
      assert(isRecorded, `${who} was called before its attempt was on disk`);
      // An attempt that timed out and then succeeded has an output for its undo.
      const isKnown = (one) =>
        `${one.idempotencyKey} ${one.attempt}` === input.seen && /succeeded|failed/.test(one.outcome);
      assert(!input.seen || recorded.some(isKnown), `${who} used an output that was not on disk`);
    }
    for (const { who, key, node } of after) {
      const isOver = recorded.some(
        (one) => one.idempotencyKey === key && (one.outcome === 'succeeded' || one.error?.retryable === false),
      );
      assert(!isOver || (trial.file && node?.isRetried), `${who} ran again after its outcome was recorded`);
    }
    if (trial.told && trial.lives.indexOf(trial.told.life) <= index)
      assert.match(rootOf(life.found).status, trial.told.status, 'the result was given before it was on disk');
  }
}

function undosRunOrShow({ world, lives }) {
  const views = lives.at(-1).left;
  const { status, committed } = rootOf(views);
  if (status === 'completed' || committed) return;
  if (!FINISHED.test(status))
    return assert(
      views.some(({ needsAttention }) => needsAttention),
      'it is held, and nobody is told',
    );
  for (const key of world.effects) {
    const { node, who } = world.callFor(key);
    const isShown = views.some(
      (view) => view.needsAttention && view.incidents.some((one) => one.idempotencyKey === key),
    );
    assert(node.undo === 'none' || isShown, `${who} was neither undone nor shown`);
  }
}

function bugsBlock({ world, lives }) {
  for (const { who, runId, afterBugIn, life } of world.calls)
    assert(
      !afterBugIn.includes(runId) && !(life.code === 'mismatched' && runId === ID),
      `${who} was called after a bug`,
    );
  for (const { code, bugs, found, left = [] } of lives) {
    for (const { id, status, bug } of left) {
      if (FINISHED.test(found.find((view) => view.id === id)?.status)) continue;
      const isBroken = bugs.has(id) || (code === 'mismatched' && id === ID);
      assert.equal(status === 'blocked' && bug !== undefined, isBroken, `${id} is ${status} under ${code} code`);
    }
  }
}

function timersKeepTime({ world }) {
  for (const { step, who, input, at, life } of world.calls) {
    if (step !== 'woke') continue;
    assert(at >= input.due, `${who} woke ${input.due - at} ms early`);
    // The call may have had to wait its turn, so this goes by when the workflow woke.
    assert(input.at <= Math.max(input.due, life.startedAt), `${who} woke ${input.at - input.due} ms late`);
  }
}

const GUARANTEES = [
  ['a started run survives', startedRunSurvives],
  ['a step keeps its key', keysHold],
  ['an outcome is recorded once, and first', outcomesAreRecorded],
  ['an undo runs or is shown', undosRunOrShow],
  ['a bug blocks the run', bugsBlock],
  ['a timer keeps its time', timersKeepTime],
];

export function checkGuarantees(trial) {
  const broken = GUARANTEES.flatMap(([name, check]) => {
    try {
      return check(trial) ?? [];
    } catch (error) {
      return `${name}: ${error.message}`;
    }
  });
  assert(broken.length === 0, broken.join('; '));
}

/** Where neither time nor an unknown outcome decides anything, a crash must not change how the run ends. */
export function checkSameEnd(trial, uncrashed) {
  const isRacy = ({ kind, commit, takes }) => ['fork', 'deadline', 'listen'].includes(kind) || commit || takes > 10_000;
  if (trial.scenario.cancelAt !== null || trial.nodes.some(isRacy)) return;
  const [end, expected] = [trial, uncrashed].map(({ world, lives }) => {
    const { status, error } = rootOf(lives.at(-1).left);
    return { status, error: error?.type, ...world.summary };
  });
  assert(isDeepStrictEqual(end, expected), `a crash changed the end: ${JSON.stringify({ end, expected })}`);
}
