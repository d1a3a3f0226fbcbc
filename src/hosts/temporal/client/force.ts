import { cannotForce, type Command, isMismatch } from '../../commands.ts';
import type { HostContext } from '../context.ts';
import type { ResumeState } from '../wire/protocol.ts';
import { tagOptions } from '../wire/tags.ts';
import { type DescribedRun, summaryOf } from './describe.ts';
import { checkKey, sendCommand } from './messages.ts';
import { isInFlight } from './pending.ts';
import { readExecution, rebuildExecution } from './rebuild.ts';
import type { ExecutionId } from './server.ts';
import { indexedTagsOf } from './tags.ts';

/**
 * A workflow file is pinned, so its own execution handles the cancel, even in a workflow task that keeps failing on a
 * mistake in the file. Code that cannot replay handles no signal, so its execution is replaced by one that never runs
 * that code.
 */
export async function forceCancel(
  host: HostContext,
  found: DescribedRun,
  command: Command,
  replay: () => Promise<{ problem?: string }>,
): Promise<void> {
  const { server, blobs, setup } = host;
  const { id, main, open, bug } = found;
  const { status, workflow } = summaryOf(found);
  if (!main || open !== main) throw cannotForce(id, `it has already ended: it is ${status}`);
  await checkKey(server, found);
  const { execution, taskQueue } = main.workflowExecutionInfo!;
  const read = await readExecution(server, blobs, execution as ExecutionId);
  const { program, replaces } = read.carried;
  const isFile = typeof program === 'object';
  // A missing step leaves the workflow itself in working order.
  const isStuck = bug !== undefined && bug.step === undefined;
  const mayBeUndeployed = !isFile && !setup.workflows.has(workflow) && !main.pendingActivities?.some(isInFlight);
  // A waiting run shows that the deployed code does not fit it only at its next workflow task.
  const wouldBlock = async () => !isFile && setup.workflows.has(workflow) && isMismatch((await replay()).problem);
  if (replaces || !(isStuck || mayBeUndeployed || (await wouldBlock()))) return sendCommand(server, id, command);

  // This throws for a run that is past its point of no return. The new execution rebuilds the state again, from the
  // final history.
  const { info } = await rebuildExecution(blobs, read);
  const isMistakeInFile = isFile && !bug!.error.type.startsWith('urn:unwind:');
  if (isMistakeInFile) return sendCommand(server, id, command);
  const value: ResumeState = {
    info,
    program: 'code',
    replaces: execution!.runId!,
    trail: [{ t: 'command', at: Date.now(), command }],
  };
  await server.call(({ workflow: client }) =>
    client.start(workflow, {
      workflowId: id,
      taskQueue: taskQueue!,
      args: [read.input, { unwind: 1, value }],
      ...tagOptions(indexedTagsOf(main.workflowExecutionInfo!)),
      workflowIdConflictPolicy: 'TERMINATE_EXISTING',
    }),
  );
}
