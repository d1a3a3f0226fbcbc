import { CancellationScope, workflowInfo } from '@temporalio/workflow';
import { type Json, member } from '../../../core/json.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo } from '../../../core/state.ts';
import { definitionOf, programOf, undoForChild } from '../../../dsl/program.ts';
import { bodyOf } from '../../../workflow/define.ts';
import { runCode } from '../../../workflow/program.ts';
import { type ResumeState, BLOB_WORKFLOW, ours, type PayloadRef } from '../wire/protocol.ts';
import { Runner } from './errands.ts';
import { eventWorkflows } from './events/workflows.ts';
import { Execution } from './execution.ts';
import { withWholeNumbers } from './foreign-numbers.ts';
import { provideGlobals } from './globals.ts';
import { keeper } from './keeper.ts';
import { Mailbox } from './mailbox.ts';
import { Parcels } from './parcels.ts';
import { judgeRejections } from './rejections.ts';
import { throwToTemporal } from './thrown.ts';

/** For each TypeScript workflow's name, what loads its module. */
type Modules = Record<string, () => Record<string, unknown>>;

const notLoaded = (name: string) => new Error(`there is no workflow ${JSON.stringify(name)} on this worker`);

function programFor({ workflow, definition }: RunInfo, { program }: ResumeState, modules: Modules): Program {
  if (typeof program === 'object') return programOf(definitionOf(definition!, program));
  return {
    // A run that has ended is repaired from its data alone, and never gets here.
    main(run, place) {
      provideGlobals(run);
      judgeRejections(run);
      const module = member(modules, workflow)?.();
      const body = bodyOf(module?.[workflow]) ?? bodyOf(module?.default);
      if (!body) throw notLoaded(workflow);
      return runCode(body, run, place);
    },
    undoTask: undoForChild,
  };
}

/** Pins a run that a plain client or a parent started to what this worker has under its name. */
async function lookUp(errands: Runner, modules: Modules, carried: ResumeState): Promise<void> {
  const { workflowType: name } = workflowInfo();
  for (;;) {
    const found = await errands.run('program', name, Object.hasOwn(modules, name));
    if (found)
      return void Object.assign(carried, {
        program: found.program,
        info: { ...carried.info, definition: found.hash, lifecycle: found.lifecycle },
      });
    // The task fails, and the answer goes with it. One that was recorded all the same must not stand for ever.
    if (!workflowInfo().unsafe.isReplaying) throw notLoaded(name);
  }
}

async function execute(modules: Modules, mailbox: Mailbox, input: unknown, start: unknown): Promise<unknown> {
  const errands = new Runner();
  const parcels = new Parcels(errands);
  const parcel = ours<PayloadRef<ResumeState>>(start);
  const carried = parcel ? await parcels.unpack(parcel) : {};
  if (carried.replaces) Object.assign(carried, await parcels.unpack(await errands.fetch('rebuild', carried.replaces)));
  if (!carried.program) await lookUp(errands, modules, carried);

  const { workflowId, workflowType, originalExecutionRunId, startTime } = workflowInfo();
  const info: RunInfo = {
    id: workflowId,
    workflow: workflowType,
    // A reset keeps this one, and a restart carries it on.
    nonce: originalExecutionRunId,
    startedAt: startTime.getTime(),
    ...carried.info,
    input: (input === undefined ? {} : parcel ? input : withWholeNumbers(input)) as Json,
  };
  const surroundings = { shield: CancellationScope.current(), mailbox, errands, parcels };
  return new Execution(surroundings, info, programFor(info, carried, modules), carried).execute();
}

/** The exports of a bundle. Temporal hands its default export a workflow of any name. */
export function exportsFor(modules: Modules): object {
  return Object.assign(Object.create(null) as object, {
    ...eventWorkflows,
    [BLOB_WORKFLOW]: keeper,
    default(input: unknown, start: unknown) {
      const mailbox = new Mailbox(CancellationScope.current().cancelRequested);
      return CancellationScope.nonCancellable(() => execute(modules, mailbox, input, start)).catch(throwToTemporal);
    },
  });
}
