import { CancellationScope, workflowInfo } from '@temporalio/workflow';
import { type Json, member } from '../../../core/json.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo } from '../../../core/state.ts';
import { definitionOf, programOf, undoForChild } from '../../../dsl/program.ts';
import { bodyOf, optionsOf } from '../../../workflow/define.ts';
import type { Named } from '../../../workflow/naming.ts';
import { runCode } from '../../../workflow/program.ts';
import { BLOB_WORKFLOW, ours, type PayloadRef, type ResumeState } from '../wire/protocol.ts';
import { Blobs, blobWorkflow } from './blobs.ts';
import { throwToTemporal } from './closer.ts';
import { eventWorkflows } from './events/workflows.ts';
import { withWholeNumbers } from './foreign-numbers.ts';
import { offTheRecord, provideGlobals } from './globals.ts';
import { SandboxHost } from './host.ts';
import { WorkflowMailbox } from './mailbox.ts';
import { judgeRejections } from './rejections.ts';
import { SCHEDULED_TIME } from '../wire/scheduled-time.ts';
import { SystemActivityRunner } from './system-activities.ts';
import { addStartTags } from './tags.ts';

/** For each TypeScript workflow's name, a function that loads its module. */
type Modules = Record<string, () => Record<string, unknown>>;

const notLoaded = (name: string) => new Error(`there is no workflow ${JSON.stringify(name)} on this worker`);

function workflowIn(modules: Modules, name: string): object | undefined {
  const module = member(modules, name)?.();
  return [module?.[name], module?.default].find(bodyOf) as object | undefined;
}

function programFor({ workflow, definition }: RunInfo, { program }: ResumeState, modules: Modules): Program {
  if (typeof program === 'object') return programOf(definitionOf(definition!, program));
  return {
    // A run that has ended is repaired from its data alone, and never calls `main`.
    main(run, place) {
      provideGlobals(run);
      judgeRejections(run);
      const exported = workflowIn(modules, workflow);
      const body = bodyOf(exported);
      if (!body) throw notLoaded(workflow);
      // This runs every module. What they draw must not count, or adding a workflow would change a run's random values.
      const loaded = (): Named[] =>
        offTheRecord(run, () => Object.keys(modules).map((name) => ({ name, value: workflowIn(modules, name) })));
      return runCode(body, run, place, loaded, optionsOf(exported));
    },
    undoTask: undoForChild,
  };
}

/**
 * Pins a run that a plain client or a parent started to the workflow that this worker has under that name. Resolves
 * with the input as that workflow's schema leaves it.
 */
async function pinProgram(
  system: SystemActivityRunner,
  modules: Modules,
  resume: ResumeState,
  given: Json,
): Promise<Json> {
  const { workflowType: name } = workflowInfo();
  const isBundled = Object.hasOwn(modules, name);
  for (;;) {
    const found = await system.runLocal('program', name, isBundled, isBundled ? given : null);
    if (found) {
      const { input = given, ...check } = found.check ?? {};
      const tags = found.hasTags && check.refusal === undefined ? await addStartTags(system, input) : undefined;
      Object.assign(resume, {
        program: found.program,
        info: { ...resume.info, definition: found.hash, lifecycle: found.lifecycle, tags, ...check },
      });
      return input;
    }
    // Failing the task drops this result. If the history has it all the same, ask again, or the run would be stuck for ever.
    if (!workflowInfo().unsafe.isReplaying) throw notLoaded(name);
  }
}

async function execute(
  modules: Modules,
  mailbox: WorkflowMailbox,
  argument: unknown,
  start: unknown,
): Promise<unknown> {
  const system = new SystemActivityRunner();
  const blobs = new Blobs(system);
  const packed = ours<PayloadRef<ResumeState>>(start);
  const resume = packed ? await blobs.unpack(packed) : {};
  if (resume.replaces) Object.assign(resume, await blobs.unpack(await system.runRegular('rebuild', resume.replaces)));
  const given = (argument === undefined ? {} : packed ? argument : withWholeNumbers(argument)) as Json;
  const input = resume.program ? given : await pinProgram(system, modules, resume, given);

  const { workflowId, workflowType, originalExecutionRunId, startTime, typedSearchAttributes } = workflowInfo();
  const info: RunInfo = {
    id: workflowId,
    workflow: workflowType,
    // A reset keeps this run id, and a restart passes the nonce on.
    nonce: originalExecutionRunId,
    startedAt: startTime.getTime(),
    scheduledAt: typedSearchAttributes.get(SCHEDULED_TIME)?.getTime(),
    ...resume.info,
    input,
  };
  const dependencies = { shield: CancellationScope.current(), mailbox, system, blobs };
  return new SandboxHost(dependencies, info, programFor(info, resume, modules), resume).execute();
}

/** The exports of a bundle. Temporal hands its default export a workflow of any name. */
export function exportsFor(modules: Modules): object {
  return Object.assign(Object.create(null) as object, {
    ...eventWorkflows,
    [BLOB_WORKFLOW]: blobWorkflow,
    default(input: unknown, start: unknown) {
      const mailbox = new WorkflowMailbox(CancellationScope.current().cancelRequested);
      return CancellationScope.nonCancellable(() => execute(modules, mailbox, input, start)).catch(throwToTemporal);
    },
  });
}
