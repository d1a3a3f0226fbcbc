import { randomUUID } from 'node:crypto';
import { EngineError } from '../../../core/engine-error.ts';
import { type ChildRequest, NEVER_STARTED_ENDING } from '../../../core/host.ts';
import { type Json, sameJson } from '../../../core/json.ts';
import type { Ending, Lifecycle, RunInfo } from '../../../core/state.ts';
import { isFinished } from '../../../core/status.ts';
import { pendingColumns } from '../../../store/rows.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { lifecycleOf } from '../../events/lifecycle.ts';
import type { Adoptions } from './adoptions.ts';
import type { Loader } from './loader.ts';
import { readEnding, readInfo } from './reading.ts';
import type { RunCache } from './run-cache.ts';
import type { Runtime } from './runtime.ts';

/** What a run gets from whatever started it. */
export type Lineage = Partial<
  Pick<RunInfo, 'parent' | 'nonce' | 'epochs' | 'answers' | 'undoable' | 'wanted' | 'trace' | 'trigger'>
>;

/** Starts runs, for callers, schedules and parents. Starting an id again finds the run that has it. */
export class Starter {
  /** Starts that arrive together all wait for this, so that the first of them is not overtaken. */
  private joining: Promise<unknown> | undefined;

  constructor(
    private readonly runtime: Runtime,
    private readonly cache: RunCache,
    private readonly adoptions: Adoptions,
    private readonly loader: Loader,
    /** Which lifecycle events the sink wants. */
    private readonly lifecycle: () => Lifecycle['level'] | undefined,
  ) {}

  async start(
    workflow: LoadedWorkflow,
    id: string,
    input: Json,
    virtualTime: boolean,
    lineage?: Lineage,
  ): Promise<void> {
    const { runtime, cache } = this;
    const { store, records, definitions } = runtime;
    const { pinned } = workflow;
    while (!cache.has(id) && !(await store.hasRun(id))) {
      if (cache.isClosing) throw new EngineError('unavailable', 'the engine is closed');
      const { session } = store;
      if (!session?.isLive || this.joining)
        await (this.joining ??= store.join().finally(() => (this.joining = undefined)));
      else if (pinned && !definitions.has(pinned.hash)) await definitions.add(pinned);
      else if (cache.has(id)) break;
      else if (await this.create(workflow, id, input, virtualTime, lineage)) return;
      // Otherwise the id is taken, unless the run was dropped with this process's lease.
      else if (session === store.session) break;
    }

    await cache.storing(id);
    const row = await records.find(id);
    const differs =
      row.workflow !== workflow.name
        ? `of the workflow ${row.workflow}`
        : !sameJson((await readInfo(records, row)).input, input) && 'with another input';
    if (differs)
      throw new EngineError('conflict', `the run ${JSON.stringify(id)} already exists, ${differs}: choose another id`);
    if (!isFinished(row.status)) await this.loader.adopt(id, virtualTime);
  }

  /** Resolves with the child's ending if that is already past. It can be repeated after a crash. */
  async startChild(parent: RunInfo, request: ChildRequest): Promise<Ending | undefined> {
    const { store, records, workflows } = this.runtime;
    const { id: operation, workflow, runId, input, keys, detached, isInherited } = request;
    const virtualTime = this.adoptions.hasVirtualTime(parent.id);
    const existing = await store.findRun(runId);
    if (existing) {
      if (!isFinished(existing.status)) await this.loader.adopt(runId, virtualTime);
      return readEnding(records, existing);
    }
    // Only a run that was cancelled by force gets here without the workflow.
    if (isInherited || !workflows.has(workflow)) return NEVER_STARTED_ENDING;
    const lineage = { ...keys, parent: detached ? undefined : { id: parent.id, operation }, trace: parent.trace };
    return void (await this.start(workflows.get(workflow)!, runId, input, virtualTime, lineage));
  }

  private create(
    { name: workflow, program, pinned }: LoadedWorkflow,
    id: string,
    input: Json,
    virtualTime: boolean,
    lineage: Lineage | undefined,
  ): Promise<boolean> {
    const { time, crashGuard } = this.runtime;
    const startedAt = time.now();
    const info: RunInfo = { id, workflow, nonce: randomUUID(), input, startedAt, definition: pinned?.hash, ...lineage };
    const level = this.lifecycle();
    if (level) info.lifecycle = lifecycleOf(level, pinned?.definition.settings.pinned);
    const run = { id, workflow, definition: pinned?.hash ?? null, startedAt };
    const journal = { run, columns: pendingColumns(0, startedAt), seq: 0 };
    return this.cache.addNew({
      info,
      program: crashGuard.safeProgram(info, program),
      journal,
      executes: true,
      virtualTime,
    });
  }
}
