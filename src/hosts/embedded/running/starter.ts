import { randomUUID } from 'node:crypto';
import { EngineError } from '../../../core/engine-error.ts';
import { NEVER_STARTED_ENDING } from '../../../core/host.ts';
import { type Json, sameJson } from '../../../core/json.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { lifecycleOf } from '../../events/lifecycle.ts';
import { isFinished } from '../../run-view.ts';
import type { Family } from '../drivers/child.ts';
import type { RunRow } from '../storage/runs.ts';
import { readEnding, readInfo, rowOf } from './reading.ts';
import type { Residents } from './residents.ts';
import type { Runtime } from './runtime.ts';

type Lineage = Partial<
  Pick<RunInfo, 'parent' | 'nonce' | 'epochs' | 'answers' | 'undoable' | 'wanted' | 'trace' | 'trigger'>
>;

/** Starts runs, for callers and for parents. Starting an id again finds the run that has it. */
export class Starter {
  // Workflow files, by hash.
  private readonly defined = new Map<string, Promise<void>>();
  private readonly onDisk = new Set<string>();
  private readonly movedTo = new Set<string>();

  constructor(
    private readonly runtime: Runtime,
    private readonly residents: Residents,
  ) {}

  async start(
    workflow: LoadedWorkflow,
    id: string,
    input: Json,
    virtualTime: boolean,
    lineage?: Lineage,
  ): Promise<void> {
    const { store } = this.runtime;
    const { pinned } = workflow;
    while (pinned && !this.onDisk.has(pinned.hash) && this.isFree(id)) await this.storeDefinition(pinned);
    // Nothing may be awaited from here to `create`, or the id could be taken and its run adopted meanwhile.
    if (this.isFree(id)) {
      if (this.residents.closing) throw new EngineError('unavailable', 'the engine is closed');
      if (await this.create(workflow, id, input, virtualTime, lineage)) return;
    }
    await this.residents.all.get(id)?.stored;
    const row = rowOf(store, id);
    const differs =
      row.workflow !== workflow.name
        ? `of the workflow ${row.workflow}`
        : !sameJson((await readInfo(store, row)).input, input) && 'with another input';
    if (differs)
      throw new EngineError('conflict', `the run ${JSON.stringify(id)} already exists, ${differs}: choose another id`);
    if (!isFinished(row.status)) await this.residents.adopt(id, virtualTime);
  }

  private isFree(id: string): boolean {
    return !this.residents.all.has(id) && !this.runtime.store.runs.has(id);
  }

  /** Stores a workflow file that a run is about to be moved to. */
  define(pinned: NonNullable<LoadedWorkflow['pinned']>): Promise<void> {
    this.movedTo.add(pinned.hash);
    return this.storeDefinition(pinned);
  }

  /** Lets a stored workflow file go, so that the next start stores it again. False if a run is about to need it. */
  release(hash: string): boolean {
    const isBeingStored = this.defined.has(hash) && !this.onDisk.has(hash);
    const isStarting = [...this.residents.all.values()].some(({ run }) => run.info.definition === hash);
    if (isBeingStored || isStarting || this.movedTo.has(hash)) return false;
    this.defined.delete(hash);
    this.onDisk.delete(hash);
    return true;
  }

  /** Stores a workflow file before the first run that is pinned to it. */
  private storeDefinition({ hash, definition }: NonNullable<LoadedWorkflow['pinned']>): Promise<void> {
    const { store, committer, owners } = this.runtime;
    if (!this.defined.has(hash)) {
      owners.join();
      const writing = store.definitions
        .prepare(hash, definition.settings.pinned, owners.id)
        .then((write) => committer.write(() => (write(), store.events.addSelectors(definition.selectors))));
      this.defined.set(hash, writing);
      writing.then(
        () => this.onDisk.add(hash),
        () => this.defined.delete(hash),
      );
    }
    return this.defined.get(hash)!;
  }

  familyOf(parentId: string): Family {
    const { store, workflows } = this.runtime;
    return {
      start: async ({ id: operation, workflow, runId, input, keys, detached, isInherited }) => {
        const virtualTime = this.residents.adopted.get(parentId)?.virtualTime ?? false;
        const existing = store.runs.byId(runId);
        // Only a run that was cancelled by force gets here without the workflow.
        if (!existing && (isInherited || !workflows.has(workflow))) return NEVER_STARTED_ENDING;
        if (!existing)
          return void (await this.start(workflows.get(workflow)!, runId, input, virtualTime, {
            ...keys,
            parent: detached ? undefined : { id: parentId, operation },
            trace: this.residents.all.get(parentId)?.run.info.trace,
          }));
        if (!isFinished(existing.status)) await this.residents.adopt(runId, virtualTime);
        return readEnding(store, existing);
      },
      cancel: (runId) => this.residents.command(runId, { kind: 'cancel' }),
    };
  }

  /** The run starts at once, in memory. Its row is inserted with its first commit, before which it has no effect. */
  private create(
    { name, program, pinned }: LoadedWorkflow,
    id: string,
    input: Json,
    virtualTime: boolean,
    lineage: Lineage | undefined,
  ): Promise<boolean> {
    const { owners, resume } = this.runtime;
    owners.join();
    const startedAt = this.runtime.time.now();
    const info: RunInfo = {
      id,
      workflow: name,
      nonce: randomUUID(),
      input,
      startedAt,
      definition: pinned?.hash,
      ...lineage,
    };
    const { lifecycle } = this.runtime.store.outbox;
    if (lifecycle) info.lifecycle = lifecycleOf(lifecycle, pinned?.definition.settings.pinned);
    const row: RunRow = {
      key: 0,
      id,
      workflow: name,
      definition: pinned?.hash ?? null,
      status: 'pending',
      owner: owners.id,
      wakeAt: null,
      base: 0,
      startedAt,
      updatedAt: startedAt,
      errorType: null,
      attention: 0,
      retryingSince: null,
      cause: null,
    };
    if (!resume || virtualTime) this.residents.adopted.set(id, { virtualTime });
    const safe = this.runtime.crashGuard.safeProgram(info, program);
    return this.residents.admit({ row, info, program: safe, executes: true, virtualTime }).stored!;
  }
}
