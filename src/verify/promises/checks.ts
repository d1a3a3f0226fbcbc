import { stringifyJson } from '../../core/json-text.ts';
import { type Json, sameJson } from '../../core/json.ts';
import { keyOf } from '../../core/keys.ts';
import { resolutionIn } from '../../core/reconcile.ts';
import type { StepPromise } from './report.ts';
import type { Rig } from './rig.ts';
import type { Plan, Trial } from './trial.ts';

/** What was seen if the promise is broken, why it was not checked, or undefined if it is kept. */
export type Verdict = string | { skipped: string } | undefined;
type Checker = () => Promise<Verdict>;

/** A race is not lost every time, least of all while a pool opens its second connection. */
const RACES = 3;

/** Ends the check: a step that has no effect to see keeps every other promise emptily. */
export class NoEffect extends Error {}

/** Sums of fractions, such as prices, differ in their last digits. */
const same = (one: number, other: number) => Math.abs(one - other) < 1e-6;
const shown = (value: Json | undefined) => stringifyJson(value ?? null).slice(0, 300);
const skip = (skipped: string) => ({ skipped });
const NO_UNDO = skip('the call has no undo');
const IN_TRANSACTION = skip('a transaction rules it out');

const keyIn = ({ call }: Trial) => call && keyOf(call.request.keySeed);
const ranUndo = ({ undoSteps, undoError }: Trial) => undoSteps.size > 0 || undoError !== undefined;
const resolutionOf = ({ answer }: Trial) => (answer && 'output' in answer ? resolutionIn(answer.output) : undefined);
const answerOf = ({ answer }: Trial) =>
  answer && 'output' in answer ? `answered ${shown(answer.output)}` : `failed: ${answer?.error ?? 'it was not called'}`;

function once<Result>(make: () => Promise<Result>): () => Promise<Result> {
  let made: Promise<Result> | undefined;
  return () => (made ??= make());
}

async function inRaces(race: () => Promise<Verdict>): Promise<Verdict> {
  let verdict;
  for (let round = 0; round < RACES && verdict === undefined; round++) verdict = await race();
  return verdict;
}

function needEffect(before: number, standing: number | undefined, error: string | undefined): void {
  if (standing === undefined) throw new NoEffect(`the step failed with no fault in its way: ${error}`);
  if (same(before, standing)) throw new NoEffect(`the step succeeded, and \`read\` gave ${before} before and after it`);
}

/** Makes the call once with no fault, and gives a check of each promise. Checks share a trial where they can. */
export async function checksOn(rig: Rig): Promise<Record<StepPromise, Checker>> {
  async function playWhole(plan: Plan): Promise<Trial> {
    const trial = await rig.play(plan);
    needEffect(trial.before, trial.standing, trial.stepError);
    return trial;
  }

  const plain = await playWhole({});
  if (!plain.call) throw new NoEffect('the step is read-only, and yet `read` changed');
  const size = plain.standing! - plain.before;
  const { transactional, reconciler } = plain.call.policy;

  function undone({ before, standing, after, undoError }: Trial, how: string): Verdict {
    if (undoError) return `the undo failed ${how}: ${undoError}`;
    if (same(before, after)) return undefined;
    return `\`read\` gave ${before} at first, ${standing} after the step, and ${after} after its undo ran ${how}`;
  }

  const plainUndo = () => Promise.resolve(ranUndo(plain) ? undone(plain, 'once') : NO_UNDO);
  const repeated = once(() => rig.play({ step: 'again' }));
  const askedBefore = once(() => rig.play({ step: 'withheld', asks: true }));
  const askedAfter = once(() => rig.play({ step: 'unanswered', asks: true }));

  /** A check that means something only if another promise is kept. One mistake then breaks one promise. */
  const given = (promise: StepPromise, check: Checker) => async () => {
    const verdict = await checks[promise]();
    return typeof verdict === 'string' ? skip(`\`${promise}\` is broken`) : (verdict ?? check());
  };
  const withReconciler = (check: Checker) =>
    once(async () =>
      plain.hasReconciler ? check() : skip(reconciler ? 'the step is never in doubt' : 'the call has no reconciler'),
    );

  async function landLate(trial: Trial, what: string): Promise<Verdict> {
    await trial.sendLate();
    const late = await trial.read();
    if (same(late, trial.after)) return undefined;
    return `${what} arrived after the undo, and its effect stands: \`read\` went from ${trial.after} to ${late}`;
  }

  const checks: Record<StepPromise, Checker> = {
    effect: () => Promise.resolve(undefined),
    undo: plainUndo,

    async rollback() {
      if (!transactional) return skip('the step is not transactional');
      const { before, afterFirst = before } = await repeated();
      if (same(before, afterFirst)) return undefined;
      return `an attempt was rolled back, and \`read\` went from ${before} to ${afterFirst}`;
    },

    repeat: once(async () => {
      if (transactional) return IN_TRANSACTION;
      const { before, afterFirst, standing, stepError } = await repeated();
      needEffect(before, afterFirst, stepError);
      if (standing === undefined)
        return `the step succeeded, and failed when it was sent again under its key: ${stepError}`;
      if (same(afterFirst!, standing)) return undefined;
      return `\`read\` gave ${before} at first, ${afterFirst} after the step, and ${standing} after it was sent again under the same key`;
    }),

    'repeat-output': given('repeat', async () => {
      const [first = null, second = null] = (await repeated()).outputs;
      if (sameJson(first, second)) return undefined;
      return `the step gave ${shown(first)}, and then ${shown(second)} under the same key`;
    }),

    concurrent: given('repeat', () =>
      inRaces(async () => {
        const { before, standing, stepError } = await rig.play({ step: 'at-once' });
        if (standing === undefined) return `two attempts ran at once under one key, and the step failed: ${stepError}`;
        if (same(standing - before, size)) return undefined;
        return `two attempts ran at once under one key, and \`read\` went from ${before} to ${standing}. One attempt changes it by ${size}`;
      }),
    ),

    'undo-repeat': once(given('undo', async () => undone(await playWhole({ undo: 'again' }), 'twice'))),

    'undo-concurrent': given('undo-repeat', async () =>
      [...plain.undoSteps.values()].every(Boolean)
        ? IN_TRANSACTION
        : inRaces(async () => undone(await playWhole({ undo: 'at-once' }), 'twice at once')),
    ),

    'undo-nothing': once(
      given('undo', async () => {
        const trial = await rig.play({ step: 'withheld' });
        const { before, after, undoError } = trial;
        if (!ranUndo(trial)) return skip('the undo runs only after a success');
        if (undoError) return `the step had no effect, and its undo failed: ${undoError}`;
        return same(before, after)
          ? undefined
          : `the step had no effect, and its undo took \`read\` from ${before} to ${after}`;
      }),
    ),

    'undo-unanswered': given('undo', async () => {
      if (transactional) return IN_TRANSACTION;
      const trial = await rig.play({ step: 'unanswered' });
      if (trial.outputs.length === 0) needEffect(trial.before, undefined, trial.stepError);
      if (!ranUndo(trial)) return skip('the undo runs only after a success');
      if (trial.undoError) return `the step's reply was lost, and its undo failed: ${trial.undoError}`;
      if (same(trial.before, trial.after)) return undefined;
      return `the step's reply was lost, and after its undo \`read\` gave ${trial.after}, where at first it gave ${trial.before}`;
    }),

    'late-effect': given('undo-nothing', async () => {
      if (transactional) return IN_TRANSACTION;
      if (plain.settle || reconciler?.settle) return skip('`settle` says how long to wait for it');
      return landLate(await rig.play({ step: 'withheld' }), "the step's request");
    }),

    'late-repeat': given(
      'undo',
      given('repeat', async () => landLate(await playWhole({}), 'a copy of a request that had succeeded')),
    ),

    'reconcile-before': withReconciler(async () => {
      const trial = await askedBefore();
      if (resolutionOf(trial)?.status === 'failed') return undefined;
      return `the step was never sent, and the reconciler ${answerOf(trial)}`;
    }),

    'reconcile-after': withReconciler(async () => {
      const trial = await askedAfter();
      if (trial.outputs.length === 0) needEffect(trial.before, undefined, trial.stepError);
      if (resolutionOf(trial)?.status === 'succeeded') return undefined;
      return `the step had its effect, and the reconciler ${answerOf(trial)}`;
    }),

    'reconcile-output': given('reconcile-after', async () => {
      const trial = await askedAfter();
      const [output = null] = trial.outputs;
      const { output: found } = resolutionOf(trial) as { output: Json };
      return sameJson(output, found) ? undefined : `the step gave ${shown(output)}, and the reconciler ${shown(found)}`;
    }),

    'reconcile-key': given('reconcile-before', async () => {
      let verdict: Verdict;
      // A step that makes one effect for each order, whatever its key, has indeed happened. Sending it shows which it is.
      async function sendAfterYes(other: Trial) {
        await other.sendLate();
        if (!same(other.standing!, await other.read()))
          verdict = `the same input had its effect under another key only, and the reconciler ${answerOf(other)}`;
      }
      await playWhole({
        async meanwhile(first) {
          const other = await rig.play({ step: 'withheld', asks: true, input: first.input, meanwhile: sendAfterYes });
          if (keyIn(other) === keyIn(first)) verdict = skip('the same input always has the same key');
          else if (!resolutionOf(other))
            verdict = `the same input had its effect under another key, and the reconciler ${answerOf(other)}`;
        },
      });
      return verdict;
    }),

    'reconcile-read-only': withReconciler(async () => {
      const changed = (await askedBefore()).changedByQuestion ?? (await askedAfter()).changedByQuestion;
      return changed && `the reconciler was asked, and \`read\` went from ${changed.from} to ${changed.to}`;
    }),
  };
  return checks;
}
