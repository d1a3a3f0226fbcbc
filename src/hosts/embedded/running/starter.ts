import { randomUUID } from 'node:crypto';
import { EngineError } from '../../../core/engine-error.ts';
import { type ChildRequest, NEVER_STARTED_ENDING } from '../../../core/host.ts';
import type { Json } from '../../../core/json.ts';
import { idRefused, STOPPED_WAITING } from '../../../core/run-id.ts';
import type { Ending, Lifecycle, RunInfo } from '../../../core/state.ts';
import { isFinished } from '../../../core/status.ts';
import { pendingColumns } from '../../../store/rows.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { lifecycleOf } from '../../events/lifecycle.ts';
import { checkInput } from '../../shared/input-check.ts';
import { taggerOf, tagsOrWarning } from '../../tags.ts';
import type { StillRunning } from '../drivers/child.ts';
import type { Adoptions } from './adoptions.ts';
import { meetExisting } from './existing-child.ts';
import { refuseIfStoredDiffers } from './known-id.ts';
import type { Loader } from './loader.ts';
import type { RunCache } from './run-cache.ts';
import type { RunSetup } from './run-setup.ts';
import type { Runtime } from './runtime.ts';
import { storeUnowned } from './unowned-start.ts';

/** What a run gets from whatever started it. */
export type Lineage = Partial<
  Pick<
    RunInfo,
    | 'parent'
    | 'nonce'
    | 'epochs'
    | 'answers'
    | 'undoable'
    | 'ancestors'
    | 'wanted'
    | 'trace'
    | 'tags'
    | 'trigger'
    | 'scheduledAt'
    | 'requestedAt'
    | 'given'
    | 'refusal'
  >
>;

type Mode = Pick<RunSetup, 'executes' | 'virtualTime'>;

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
    if (await this.createIfNew(workflow, id, input, { virtualTime, executes: true }, lineage)) return;
    const row = await refuseIfStoredDiffers(this.runtime.records, id, {
      workflow: workflow.name,
      input,
      given: lineage?.given,
    });
    if (!isFinished(row.status)) await this.loader.adopt(id, virtualTime);
  }

  /** For a schedule. An input that does not fit the workflow's schema makes a run that fails at once. */
  async checkAndStart(
    workflow: LoadedWorkflow,
    id: string,
    given: Json,
    virtualTime: boolean,
    lineage: Lineage,
  ): Promise<void> {
    const { input, ...check } = await checkInput(workflow, given);
    return this.start(workflow, id, input, virtualTime, { ...lineage, ...check });
  }

  /**
   * Starts a run that an application's transaction asked for, and resolves with false if its id is taken. The run's steps
   * are left to the processes that resume its workflow.
   */
  async startStaged(
    id: string,
    {
      workflow,
      input,
      nonce,
      trace,
      tags,
      requestedAt,
      given,
      lockKey,
    }: Pick<RunInfo, 'workflow' | 'input' | 'nonce'> & Lineage & { lockKey?: string },
    code: LoadedWorkflow | undefined,
  ): Promise<boolean> {
    const lineage = { nonce, trace, tags, requestedAt, given };
    const mode = { virtualTime: false, executes: this.adoptions.resumes(workflow) };
    if (code) return this.createIfNew(code, id, input, mode, lineage);
    return storeUnowned(this.runtime, this.infoFor({ name: workflow }, id, input, lineage), lockKey);
  }

  /** Resolves with the child's ending if that is already past. It can be repeated after a crash. */
  async startChild(parent: RunInfo, request: ChildRequest): Promise<Ending | StillRunning | undefined> {
    const { store, workflows } = this.runtime;
    const { id: operation, workflow, runId, input, keys, detached, isInherited } = request;
    const virtualTime = this.adoptions.hasVirtualTime(parent.id);
    const existing = await store.findRun(runId);
    if (existing)
      return meetExisting(this.runtime, existing, parent.id, request, () => this.loader.adopt(runId, virtualTime));
    // Only a run that was cancelled by force gets here without the workflow.
    if (isInherited || !workflows.has(workflow)) return request.isNamed ? STOPPED_WAITING : NEVER_STARTED_ENDING;
    const lineage = { ...keys, parent: detached ? undefined : { id: parent.id, operation }, trace: parent.trace };
    const child = workflows.get(workflow)!;
    const { input: checked, ...check } = await checkInput(child, input);
    const mode = { virtualTime, executes: true };
    if (await this.createIfNew(child, runId, checked, mode, { ...lineage, ...check })) return undefined;
    // Another caller took the id meanwhile, unless retention has removed its run.
    if (!(await store.removedRun(runId))) return this.startChild(parent, request);
    if (detached) return undefined;
    return idRefused(`the run ${JSON.stringify(runId)} has ended and has since been removed: choose another id`);
  }

  /** Resolves with false if the id is taken. */
  private async createIfNew(
    workflow: LoadedWorkflow,
    id: string,
    input: Json,
    mode: Mode,
    lineage: Lineage | undefined,
  ): Promise<boolean> {
    const { runtime, cache } = this;
    const { store, definitions, crashGuard } = runtime;
    const { pinned } = workflow;
    const mustJoin = () => !store.session?.isLive || this.joining !== undefined;
    const mustStoreFile = () => pinned !== undefined && !definitions.has(pinned.hash);
    while (!cache.has(id)) {
      // A run in memory has no effect until its first commit, which is refused if the id is taken. So the store is asked
      // first only if a repeated start would write something, or would clear the crashes that are counted for its id.
      const mustAsk = mustJoin() || mustStoreFile() || crashGuard.hasCounts;
      if (mustAsk && ((await store.hasRun(id)) || cache.has(id))) break;
      if (cache.isClosing) throw new EngineError('unavailable', 'the engine is closed');
      const { session } = store;
      if (mustJoin()) await (this.joining ??= store.join().finally(() => (this.joining = undefined)));
      else if (mustStoreFile()) await definitions.add(pinned!);
      else if (await this.create(workflow, this.infoFor(workflow, id, input, lineage), mode)) return true;
      // Otherwise the id is taken, unless the run was dropped with this process's lease.
      else if (session === store.session) break;
    }
    await cache.storing(id);
    return false;
  }

  private infoFor(
    loaded: Pick<LoadedWorkflow, 'name' | 'options' | 'pinned'>,
    id: string,
    input: Json,
    lineage: Lineage | undefined,
  ): RunInfo {
    const { name: workflow, pinned } = loaded;
    const startedAt = this.runtime.time.now();
    const info: RunInfo = { id, workflow, nonce: randomUUID(), input, startedAt, definition: pinned?.hash, ...lineage };
    // A caller's start has brought its tags, even if they came to none.
    if (taggerOf(loaded) && !('tags' in info) && !info.refusal)
      info.tags = tagsOrWarning(this.runtime, loaded, id, input);
    const level = this.lifecycle();
    if (level) info.lifecycle = lifecycleOf(level, pinned?.definition.settings.pinned);
    return info;
  }

  private create({ program }: LoadedWorkflow, info: RunInfo, { executes, virtualTime }: Mode): Promise<boolean> {
    const { id, workflow, definition = null, startedAt } = info;
    const journal = { run: { id, workflow, definition, startedAt }, columns: pendingColumns(0, startedAt), seq: 0 };
    const safe = this.runtime.crashGuard.safeProgram(info, program);
    return this.cache.addNew({ info, program: safe, journal, executes, virtualTime });
  }
}
