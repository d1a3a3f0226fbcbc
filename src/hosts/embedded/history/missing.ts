import type { HostSetup } from '../../backend.ts';
import { missing } from '../../journal/bugs.ts';
import type { Operation } from './execution.ts';

/** An error if the workflow asks for a step or a child that this process does not have. */
export function findMissing(
  operations: Iterable<Operation>,
  { steps, workflows }: Pick<HostSetup, 'steps' | 'workflows'>,
): Error | undefined {
  for (const operation of operations) {
    const { entry } = operation;
    const undoStep = operation.kind === 'step' ? operation.request.undoStep : undefined;
    if (entry.t === 'step' && !steps.find(entry.step)) return missing('step', entry.step, steps.names);
    if (undoStep !== undefined && !steps.find(undoStep)) return missing('step', undoStep, steps.names);
    if (entry.t === 'child' && !workflows.has(entry.workflow))
      return missing('workflow', entry.workflow, workflows.keys());
  }
  return undefined;
}
