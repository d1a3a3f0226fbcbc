import { reconcilerIn } from './reconcilers.ts';
import { at, lineage } from './tree.ts';
import type { FileCheck } from './workflow.ts';

export const hastyReconcilers: FileCheck = function* (workflow) {
  for (const step of workflow.steps.filter((one) => workflow.isEffect(one))) {
    const setter = workflow.setterOf(step, 'reconcile');
    const byDefault = workflow.defaultsOf(step).reconciler;
    const name = setter ? reconcilerIn(setter.written) : byDefault?.step;
    const settle = setter ? at(setter.written, 'reconcile', 'settle') : byDefault?.settle;
    if (name === undefined || settle !== undefined) continue;
    if (lineage(step).some(({ written }) => at(written, 'undo', 'settle') !== undefined)) continue;
    const task = setter ?? step;
    const message = `${name} is believed as soon as it says that ${task.name} did not happen`;
    yield { rule: 'reconcile-without-settle', task, path: setter && [...setter.path, 'reconcile'], message };
  }
};
