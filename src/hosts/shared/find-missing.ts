import { stepsNeededBy } from '../../steps/needed.ts';
import type { HostSetup } from '../backend.ts';
import { missing } from '../journal/bugs.ts';
import type { Operation } from '../replay/operations.ts';

/** An error if the workflow asks for a step or a child that this process does not have. */
export function findMissing(
  operations: Iterable<Operation>,
  { steps, workflows }: Pick<HostSetup, 'steps' | 'workflows'>,
): Error | undefined {
  for (const operation of operations) {
    const { entry } = operation;
    if (operation.kind === 'step')
      for (const name of stepsNeededBy(operation.request))
        if (!steps.find(name)) return missing('step', name, steps.names);
    if (entry.t === 'child' && !workflows.has(entry.workflow))
      return missing('workflow', entry.workflow, workflows.keys());
  }
  return undefined;
}
