import { EngineError } from '../../../core/engine-error.ts';
import type { Json } from '../../../core/json.ts';
import { suggestion } from '../../../core/suggest.ts';
import { definitionOf } from '../../../dsl/program.ts';
import type { ReplayResult } from '../../backend.ts';
import { describeProblem, type RunView, type ViewDetail } from '../../run-view.ts';
import { CrashLoop, describeBug } from '../../journal/bugs.ts';
import { findMissing } from '../../shared/find-missing.ts';
import { RunViewer } from '../../journal/view.ts';
import { programFor, readInfo, replayCopy } from '../running/reading.ts';
import type { Runtime } from '../running/runtime.ts';
import { type RunRow, summaryOf } from '../storage/runs.ts';

// Ways to look at a run that change nothing.

export async function show({ store, owners }: Runtime, findRow: () => RunRow, detail?: ViewDetail): Promise<RunView> {
  // One transaction, so that the status and the end of the history are of the same moment.
  const [row, to, reading] = store.db.transaction(() => {
    const found = findRow();
    const lastSeq = store.lastSeq(found);
    const beats = store.heartbeats(found);
    // A damaged page fails the transaction too, and then nobody awaits this.
    beats.catch(() => {});
    return [found, lastSeq, beats] as const;
  })();
  const viewer = new RunViewer(summaryOf(row), detail);
  let encoded = false;
  for await (const part of store.historyInParts(row, { to, outlines: true })) {
    viewer.add(part.entries);
    encoded ||= part.encoded;
  }
  return viewer.finish({ encoded, heartbeats: await reading, owned: row.owner !== null && owners.isAlive(row.owner) });
}

async function replayWithCode(runtime: Runtime, row: RunRow) {
  if (row.definition === null && runtime.workflows.get(row.workflow)?.pinned !== undefined) return undefined;
  const program =
    row.definition === null ? runtime.workflows.get(row.workflow)?.program : await programFor(runtime, row);
  if (!program) return undefined;
  const { store, crashGuard } = runtime;
  const info = { ...(await readInfo(store, row)), definition: row.definition ?? undefined };
  return replayCopy(store, row, crashGuard.safeProgram(info, program));
}

const notLoaded = (row: RunRow) => `the TypeScript workflow ${row.workflow} is not loaded`;

/** Answers from a replay, so it needs no owner and sees only what is on disk. */
export async function query(runtime: Runtime, row: RunRow, name: string, input: Json): Promise<Json> {
  const execution = (await replayWithCode(runtime, row))?.execution;
  if (!execution) throw new EngineError('not-found', `a query needs the run's code, and ${notLoaded(row)}`);
  if (execution.stop?.kind === 'bug' && execution.stop.error instanceof CrashLoop)
    throw new EngineError('conflict', `a query needs the run's code, and ${execution.stop.error.message}`);
  const { container, run } = execution;
  const { handlers } = run;
  if (!container || !handlers) throw new EngineError('invalid', 'only TypeScript workflows answer queries');
  return container.read(() => handlers.query(name, input));
}

/** What a deploy of the loaded code would do to a run. One of a workflow file stays pinned, and needs only its steps. */
export async function checkReplay(runtime: Runtime, row: RunRow): Promise<ReplayResult> {
  const { steps, store } = runtime;
  const { execution, changedInputs = [] } = (await replayWithCode(runtime, row)) ?? {};
  const result = { id: row.id, workflow: row.workflow, ...(changedInputs.length > 0 && { changedInputs }) };
  if (!execution) return { ...result, problem: notLoaded(row) };
  if (execution.stop?.kind === 'bug') {
    const { error } = describeBug(execution.stop.error);
    return { ...result, problem: `${describeProblem(error)}${error.instance ? `, at ${error.instance}` : ''}` };
  }
  if (steps.names.length === 0 || execution.stop) return result;
  const called =
    row.definition === null ? [] : definitionOf(row.definition, await store.definitions.read(row.definition)).steps;
  const undoing = execution.run.state.undos.flatMap(({ work }) => ('step' in work ? [work.step] : []));
  const gone = [...called, ...undoing].find((name) => !steps.find(name));
  const problem = gone
    ? `there is no step ${JSON.stringify(gone)}${suggestion(gone, steps.names)}`
    : findMissing(execution.operations.values(), runtime)?.message;
  return problem ? { ...result, problem } : result;
}
