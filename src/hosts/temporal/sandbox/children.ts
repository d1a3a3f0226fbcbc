import { WorkflowExecutionAlreadyStartedError } from '@temporalio/common';
import {
  CancellationScope,
  executeChild,
  patched,
  startChild,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { type ChildRequest, DETACHED_ENDING, NEVER_STARTED_ENDING } from '../../../core/host.ts';
import { foreignWaitOf } from '../../../core/lock.ts';
import { asForeign, type Claim, STOPPED_WAITING } from '../../../core/run-id.ts';
import type { Scope } from '../../../core/scope.ts';
import type { Ending } from '../../../core/state.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import { childEntry } from '../../replay/operations.ts';
import { moreOf, problemOf, withoutFrame } from '../wire/failures.ts';
import type { Allowed, Overflowed } from '../wire/overflow.ts';
import { sizeOf, unwrap } from '../wire/payloads.ts';
import type { ChildResult, PayloadRef, ResumeState } from '../wire/protocol.ts';
import type { CloseResult } from '../wire/system-activities.ts';
import type { Blobs } from './blobs.ts';
import { type Budget, HISTORY_IS_FULL } from './budget.ts';
import type { HostedRun } from './hosted-run.ts';
import type { InputQueue } from './input-queue.ts';
import type { StartLimiter } from './limiters.ts';
import type { Recorder } from './recorder.ts';
import type { SystemActivityRunner } from './system-activities.ts';
import { isUnsent, type Turn, turnAfterCancel } from './unsent.ts';

interface ChildDependencies {
  hosted: Pick<HostedRun, 'run' | 'isSuspended'>;
  shield: CancellationScope;
  queue: Pick<InputQueue, 'add' | 'until'>;
  budget: Pick<Budget, 'refuses' | 'reserve' | 'addBlobBytes'>;
  system: Pick<SystemActivityRunner, 'runLocal' | 'runRegular' | 'isBusy'>;
  blobs: Pick<Blobs, 'pack' | 'unpack'>;
  recorder: Pick<Recorder, 'add' | 'log'>;
  limiter: StartLimiter;
}

/** Runs a run's children as Temporal child workflows. */
export class Children {
  constructor(
    private readonly dependencies: ChildDependencies,
    private readonly files: Record<string, Pinned> = {},
  ) {}

  /** The workflow files of the children whose undos the run has taken over, by hash. */
  get definitions(): Readonly<Record<string, Pinned>> {
    return this.files;
  }

  /** Runs a child to its end, and takes over its undos. */
  async run(request: ChildRequest, scope: Scope): Promise<Ending> {
    const { recorder, blobs } = this.dependencies;
    const { id } = request;
    const entry = childEntry(request);
    recorder.add(entry);
    recorder.log(entry);
    const { ending, legacy: packed } = await this.execute(request, scope);
    const { definitions, ...result } = packed ? await blobs.unpack(packed) : ({} as ChildResult);
    Object.assign(this.files, definitions);
    // Temporal records the end of a child only in the history of the execution that started it.
    if (request.isInherited)
      recorder.add({ t: 'child-ended', id, at: Date.now(), ending: { status: ending.status } as Ending });
    recorder.log({ t: 'child-ended', id, at: Date.now(), ending });
    return { ...ending, ...result };
  }

  private async execute(request: ChildRequest, scope: Scope): Promise<CloseResult> {
    const { hosted, shield, queue, budget, system, blobs } = this.dependencies;
    const { id, workflow, runId, input, keys, detached } = request;
    // Temporal asked an inherited child to cancel when the execution that had started it was terminated.
    if (request.isInherited) return system.runRegular('closing', runId);
    const { id: parent, trace } = hosted.run.info;
    const resume: ResumeState & Allowed = {
      info: { ...keys, trace, parent: detached ? undefined : { id: parent, operation: id } },
    };
    const args = [input, { unwind: 1, ...(await blobs.pack(resume, input)) }];
    if (hosted.isSuspended && hosted.run.changed('suspend-holds-children'))
      await queue.until(() => !hosted.isSuspended || scope.cancelled);
    const releasePermit = await this.waitForPermit(runId, sizeOf(args), scope);
    if (!releasePermit) return { ending: NEVER_STARTED_ENDING };
    const isInUndo = id.startsWith('^');
    if (budget.refuses('child', isInUndo)) {
      queue.add(releasePermit);
      return { ending: { status: 'faulted', error: HISTORY_IS_FULL } };
    }
    if (detached) return this.startDetached(request, args).finally(releasePermit);
    const { allowance, release } = budget.reserve('child');
    resume.allowance = allowance;

    const native = new CancellationScope({ cancellable: true, parent: shield });
    const task = workflowInfo().historyLength;
    let wasUnsent = false;
    let turn: Turn | undefined;
    const result = native.run(() =>
      executeChild<(...args: unknown[]) => Promise<unknown>>(workflow, {
        args,
        workflowId: runId,
        // A `catch.retry` that comes to a child which has completed gets that child's result again.
        workflowIdReusePolicy: 'REJECT_DUPLICATE',
        cancellationType: 'WAIT_CANCELLATION_COMPLETED',
        parentClosePolicy: 'REQUEST_CANCEL',
      }),
    );
    const forget = scope.onCancel(() => {
      wasUnsent = isUnsent(task);
      turn = turnAfterCancel(task, this.dependencies);
      native.cancel();
    });
    try {
      const { output, extra } = unwrap<PayloadRef<ChildResult> & Overflowed>(await result);
      budget.addBlobBytes(extra?.keptBytes);
      return { ending: { status: 'completed', output }, legacy: extra };
    } catch (error) {
      if (!(error instanceof TemporalFailure || error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      if (turn) await turn();
      if (wasUnsent) return { ending: NEVER_STARTED_ENDING };
      if (request.isNamed && error instanceof WorkflowExecutionAlreadyStartedError)
        return await this.awaitExisting(request, scope);
      const failure = error instanceof TemporalFailure && error.failure && withoutFrame(error.failure);
      const extra = failure && moreOf<PayloadRef<ChildResult> & Overflowed>(failure);
      if (extra) budget.addBlobBytes(extra.keptBytes);
      if (failure && extra) return { ending: { status: 'faulted', error: problemOf(failure) }, legacy: extra };
      return await system.runRegular('closing', runId);
    } finally {
      forget();
      release();
      releasePermit();
    }
  }

  private claim({ id, workflow, runId, input, detached, keys: { nonce } }: ChildRequest): Promise<Claim> {
    return this.dependencies.system.runRegular('claim', { id, workflow, runId, input, detached, keys: { nonce } });
  }

  /** Awaits the run that already had a child's chosen id. */
  private async awaitExisting(request: ChildRequest, scope: Scope): Promise<CloseResult> {
    const { hosted, shield, system } = this.dependencies;
    const claim = await this.claim(request);
    if (typeof claim === 'object') return { ending: claim };
    if (claim === 'own') return system.runRegular('closing', request.runId);
    if (scope.cancelled) return { ending: STOPPED_WAITING };
    const native = new CancellationScope({ cancellable: true, parent: shield });
    const closing = native.run(() => system.runRegular('awaitForeign', foreignWaitOf(hosted.run.info.id, request)));
    const task = workflowInfo().historyLength;
    let turn: Turn | undefined;
    const forget = scope.onCancel(() => {
      turn = turnAfterCancel(task, this.dependencies);
      native.cancel();
    });
    try {
      return { ending: asForeign((await closing).ending) };
    } catch (error) {
      if (turn) await turn();
      if (scope.cancelled && error instanceof TemporalFailure) return { ending: STOPPED_WAITING };
      throw error;
    } finally {
      forget();
    }
  }

  /** Resolves with the function that releases the permit, or with nothing if the scope is cancelled first. */
  private waitForPermit(id: string, bytes: number, scope: Scope): Promise<(() => void) | undefined> {
    return new Promise((resolve) => {
      if (scope.cancelled) return resolve(undefined);
      const forget = scope.onCancel(() => resolve(void stopWaiting()));
      const stopWaiting = this.dependencies.limiter.add({
        id,
        bytes,
        start: (release) => (forget(), resolve(release)),
      });
    });
  }

  private async startDetached(request: ChildRequest, args: unknown[]): Promise<CloseResult> {
    const { workflow, runId, input } = request;
    const options = {
      args,
      workflowId: runId,
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
      cancellationType: 'ABANDON',
      parentClosePolicy: 'ABANDON',
    } as const;
    try {
      await new CancellationScope({ cancellable: false, parent: this.dependencies.shield }).run(() =>
        startChild<(...args: unknown[]) => Promise<unknown>>(workflow, options),
      );
      if (patched('unwind:queue-child'))
        await this.dependencies.system.runLocal('queueChild', { workflow, runId, input });
    } catch (error) {
      // A retry that comes to a child which it has started before finds the id taken.
      if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      const claim = request.isNamed && (await this.claim(request));
      if (typeof claim === 'object') return { ending: claim };
    }
    return { ending: DETACHED_ENDING };
  }
}
