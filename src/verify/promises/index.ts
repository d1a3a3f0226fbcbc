import { warnTo } from '../../engine/open.ts';
import { openSteps } from '../../steps/factory.ts';
import { checksOn, NoEffect } from './checks.ts';
import { type Check, refuseBadOptions, type StepCheck, type TaskCheck } from './options.ts';
import { type BrokenPromise, BrokenPromises, type CheckReport, PROMISES, type StepPromise } from './report.ts';
import { Rig } from './rig.ts';

async function checkOn(rig: Rig, check: Check): Promise<CheckReport> {
  const report: CheckReport = { kept: [], skipped: {} };
  const broken: BrokenPromise[] = [];
  try {
    const checks = await checksOn(rig);
    for (const promise of Object.keys(PROMISES) as StepPromise[]) {
      const verdict = check.ignore?.includes(promise) ? { skipped: 'it is ignored' } : await checks[promise]();
      if (verdict === undefined) report.kept.push(promise);
      else if (typeof verdict === 'string') broken.push({ promise, saw: verdict, advice: PROMISES[promise] });
      else report.skipped[promise] = verdict.skipped;
    }
  } catch (error) {
    if (!(error instanceof NoEffect)) throw error;
    broken.push({ promise: 'effect', saw: error.message, advice: PROMISES.effect });
  }
  if (broken.length > 0) throw new BrokenPromises('step' in check ? check.step : check.task, broken);
  return report;
}

/**
 * Checks that a real step, its undo and its reconciler keep the promises that the engine relies on. It has real effects,
 * so point the steps at a sandbox. It rejects with `BrokenPromises` if any is broken.
 *
 * ```ts
 * await checkStep({ steps, step: 'charge', undo: 'refund', input: newOrder, read: (order) => centsChargedFor(order) });
 * ```
 */
export async function checkStep<Input>(given: StepCheck<Input> | TaskCheck<Input>): Promise<CheckReport> {
  const check = given as Check;
  refuseBadOptions(check);
  const { steps, close } = await openSteps(check.steps, warnTo(check.log));
  try {
    const rig = await Rig.open(check, steps);
    return await checkOn(rig, check).finally(() => rig.close());
  } finally {
    await close();
  }
}
