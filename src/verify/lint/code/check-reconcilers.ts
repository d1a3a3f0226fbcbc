import { hasDeadline, isStepCall } from './calls.ts';
import type { WorkflowCheck } from './module.ts';
import { valueAt, writtenAt } from './syntax.ts';

export const reconcilers: WorkflowCheck = function* ({ sites, defaults }) {
  for (const spot of sites.filter(isStepCall)) {
    const { name, options } = spot.step;
    const policy = defaults?.(name);
    const written = valueAt(options, 'reconcile');
    if (written === 'hidden' || !(written ?? policy?.reconciler)) continue;

    const settle = written ? valueAt(written, 'settle') : policy!.reconciler!.settle;
    if (settle === undefined && !valueAt(options, 'undo', 'settle')) {
      const message = `the reconciler of ${name} is believed as soon as it says that the step did not happen`;
      yield { rule: 'reconcile-without-settle', spot, at: writtenAt(options, 'reconcile'), message };
    }
    // Without the steps module, the step's own definition may be what limits it.
    if (!policy || policy.retry || policy.totalTimeout !== undefined) continue;
    if (valueAt(options, 'retry') || valueAt(options, 'timeout', 'after') || hasDeadline(spot)) continue;
    const message = `${name} is retried for as long as its key lasts before its reconciler is asked`;
    yield { rule: 'unbounded-retry', spot, message };
  }
};
