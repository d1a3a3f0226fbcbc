import { EngineError } from '../core/engine-error.ts';
import type { Resolution } from '../core/notes.ts';
import { toPayload } from '../core/payload.ts';
import type { Backend } from '../hosts/backend.ts';
import {
  INCIDENT_NAMES,
  type IncidentView,
  isCoveredByPastCommit,
  type PendingStep,
  type RunView,
  taskName,
} from '../hosts/run-view.ts';
import { MOST_BREAKERS } from './breakers.ts';

// Finds the target of an operator's repair, and refuses a command that is ambiguous.

/** The writes that an operator's repairs are made of. */
export type Repairer = Pick<Backend, 'command' | 'redrive' | 'move' | 'release'>;

export interface RepairOptions {
  /** The id of an incident or of a pending step, or a task's name. It can be left out where there is only one. */
  target?: string;
  note?: string;
}

export interface RunRetryOptions extends RepairOptions {
  /** Gives the step that failed a new idempotency key. Ask for it only if that step did nothing at all. */
  newKey?: boolean;
  /** Sends a step in doubt although its provider may have forgotten the key. The effect may then happen twice. */
  pastWindow?: boolean;
  /** For an undo that failed after a `resolve` gave its step's output: the output that should have been given. */
  output?: unknown;
}

export interface ResolveOptions extends RepairOptions {
  /** `succeeded`: the effect happened, and gave `output`. `failed`: it did not. Left out: it was dealt with by hand. */
  as?: 'succeeded' | 'failed';
  output?: unknown;
}

type RepairTarget = IncidentView | PendingStep;

const CHECK_FOR_DOUBLE = 'If you undid something by hand, check in its timeline that the run has not undone it too';

const isIncident = (target: RepairTarget): target is IncidentView => 'kind' in target;
const conflict = (view: RunView, reason: string) =>
  new EngineError('conflict', `the run ${JSON.stringify(view.id)} ${reason}`);
const listed = (targets: RepairTarget[]) =>
  targets
    .map(
      (target) =>
        `${target.id} (${isIncident(target) ? `${taskName(target.task)}: ${INCIDENT_NAMES[target.kind]}` : 'a step'})`,
    )
    .join(', ');

function choose(view: RunView, verb: string, candidates: RepairTarget[], name: string | undefined): RepairTarget {
  const exact = candidates.filter(({ id }) => id === name);
  const matches =
    exact.length > 0
      ? exact
      : candidates.filter(({ task }) => name === undefined || task === name || taskName(task) === name);
  if (matches.length === 1) return matches[0]!;
  // Someone else may just have repaired the run. To advise a redrive then would be to make its effects again.
  const advice = `. ${verb === 'resolve' ? CHECK_FOR_DOUBLE : 'Its timeline shows any repair that was already made'}`;
  if (candidates.length === 0) throw conflict(view, `is ${view.status}, and has nothing to ${verb}${advice}`);
  if (matches.length === 0)
    throw conflict(view, `has no ${JSON.stringify(name)} to ${verb}. It has ${listed(candidates)}`);
  throw conflict(view, `has several things to ${verb}, so name one: ${listed(matches)}`);
}

/** The incidents that a repair can target. */
const candidatesOf = ({ incidents }: RunView) => incidents.filter((one) => !isCoveredByPastCommit(one, incidents));

/** A child's failed undo counts too: a redrive would make its effect a second time. */
async function refuseIfIncidentsRemain(backend: Backend, view: RunView, redriven = view): Promise<void> {
  const unresolved = candidatesOf(view).filter(({ kind }) => kind !== 'past-commit');
  const whose = view === redriven ? 'these' : `these, of its child ${JSON.stringify(view.id)},`;
  if (unresolved.length > 0)
    throw conflict(redriven, `cannot go on until ${whose} are retried or resolved: ${listed(unresolved)}`);
  if (view.status !== 'blocked' && view.needsAttention)
    throw conflict(redriven, `cannot go on until the repair of ${JSON.stringify(view.id)} has ended`);
  for (const child of view.children)
    await refuseIfIncidentsRemain(backend, await backend.show(child.id, 'state'), redriven);
}

/** Refuses a new key for a step whose outcome is unknown. */
function refuseNewKey(view: RunView, target: RepairTarget): void {
  // The new key is the undo's own. A step that is in doubt keeps its key, even if it has the same task.
  if (isIncident(target) && (target.kind === 'failed-undo' || target.undoKey)) return;
  const inDoubt = view.incidents.find(({ kind, task }) => kind === 'unknown-outcome' && task === target.task);
  if (inDoubt)
    throw conflict(
      view,
      `must keep the key of ${taskName(target.task)}, the only way to learn its outcome: resolve ${inDoubt.id} first`,
    );
  if (!isIncident(target))
    throw conflict(view, `is still retrying ${taskName(target.task)} under its key: resolve it as failed first`);
}

function refuseIfKeyExpired(backend: Backend, view: RunView, { id, task, at, kind, keyExpiresAt }: IncidentView): void {
  // A run in virtual time is ahead of the host's clock.
  const now = Math.max(backend.now?.() ?? Date.now(), Date.parse(at));
  if (keyExpiresAt === undefined || now < Date.parse(keyExpiresAt)) return;
  const what = kind === 'failed-undo' ? `the undo of ${taskName(task)}` : taskName(task);
  throw conflict(
    view,
    `could make ${what} twice: it may have happened, and its key's window ended at ${keyExpiresAt}. Ask the provider. If it happened, resolve ${id}. If not, retry with --past-window (\`pastWindow\`)`,
  );
}

function refuseOutput(view: RunView, target: RepairTarget): void {
  if (isIncident(target) && target.canCorrectOutput) return;
  throw conflict(
    view,
    `has no output to correct in ${target.id}: that takes an undo that failed, with no effect, after a resolve gave its step's output`,
  );
}

/** A retry only ends a step's own delay. Behind an open breaker it would put the step in line, and make no call. */
async function refuseBehindBreaker(backend: Backend, view: RunView, steps: PendingStep[]): Promise<void> {
  if (!steps.some(({ dependency }) => dependency !== undefined)) return;
  const breakers = await backend.openBreakers(MOST_BREAKERS);
  const now = backend.now?.() ?? Date.now();
  for (const { task, dependency, waitingFor } of steps) {
    const breaker = breakers.find((one) => one.dependency === dependency);
    const name = JSON.stringify(dependency);
    const advice = `close the breaker with \`unwind close-breaker\` (\`closeBreaker\`)`;
    if (breaker && Date.parse(breaker.probeAt) > now)
      throw conflict(
        view,
        `cannot try ${taskName(task)} now: the breaker of ${name} is open, and lets no call through until ${breaker.probeAt}. If the service works again, ${advice}`,
      );
    if (waitingFor !== undefined)
      throw conflict(
        view,
        `cannot try ${taskName(task)} now: it is in line at ${name}, and goes when its limits allow. If a breaker holds it and the service works again, ${advice}`,
      );
  }
}

export async function retry(backend: Backend, repairer: Repairer, id: string, options: RunRetryOptions): Promise<void> {
  const { target: name, note, newKey, pastWindow = false } = options;
  const output = options.output === undefined ? undefined : toPayload(options.output, 'the output');
  const view = await backend.show(id, 'state');
  if (view.bug && name === undefined && !newKey && output === undefined)
    return repairer.command(id, { kind: 'retry', target: '', note });
  const waiting = view.pending.filter(({ nextAttemptAt }) => nextAttemptAt !== undefined);
  const isAllSteps = name === undefined && view.incidents.length === 0 && waiting.length > 0;
  const inLine = view.pending.filter(({ waitingFor }) => waitingFor !== undefined);
  const candidates = [...candidatesOf(view), ...waiting];
  // A step in line cannot be retried, but whoever asks for that is told what holds it.
  if (candidates.length === 0 && name === undefined) await refuseBehindBreaker(backend, view, inLine);
  const targets = isAllSteps
    ? waiting
    : [choose(view, 'retry', name === undefined ? candidates : [...candidates, ...inLine], name)];
  await refuseBehindBreaker(
    backend,
    view,
    targets.filter((target): target is PendingStep => !isIncident(target)),
  );
  for (const target of targets) {
    if (newKey) refuseNewKey(view, target);
    if (output !== undefined) refuseOutput(view, target);
    if (isIncident(target) && !pastWindow) refuseIfKeyExpired(backend, view, target);
    if (isIncident(target) && target.kind === 'past-commit') {
      await refuseIfIncidentsRemain(backend, view);
      await repairer.redrive(id, { note, newKey });
    } else if (isIncident(target) && target.kind === 'needs-review')
      throw conflict(view, `has nothing to send again for ${target.id}: check it by hand, then resolve it`);
    else await repairer.command(id, { kind: 'retry', target: target.id, note, newKey, pastWindow, output });
  }
}

function resolutionOf({
  output,
  as = output === undefined ? undefined : 'succeeded',
}: ResolveOptions): Resolution | undefined {
  if (as === 'succeeded') return { status: as, output: toPayload(output, 'the output') };
  if (as === undefined || (as === 'failed' && output === undefined)) return as && { status: as };
  throw new EngineError('invalid', 'a resolution is `succeeded`, with or without an output, or `failed`');
}

/** Whether the resolve says that the operator has taken the effect back. */
function isUndoneByHand(target: RepairTarget, resolution: Resolution | undefined): boolean {
  if (!isIncident(target)) return target.undo && resolution?.status !== 'failed';
  return target.kind === 'failed-undo' || (target.kind === 'unknown-outcome' && !resolution);
}

export async function resolve(
  backend: Backend,
  repairer: Repairer,
  id: string,
  options: ResolveOptions,
): Promise<void> {
  const { target: name, note } = options;
  const resolution = resolutionOf(options);
  const view = await backend.show(id, 'state');
  const steps = view.pending.filter(
    ({ lastError, wholeBody, reconciler }) => !wholeBody && (name !== undefined || lastError || reconciler),
  );
  const target = choose(
    view,
    'resolve',
    [...(name === undefined ? candidatesOf(view) : view.incidents), ...steps],
    name,
  );
  if (isIncident(target) && target.kind === 'failed-undo' && resolution?.status === 'failed')
    throw conflict(
      view,
      `already shows the undo of ${taskName(target.task)} as failed: retry it, or undo it by hand and resolve it without an outcome`,
    );
  if (isIncident(target) && target.kind === 'needs-review' && resolution)
    throw conflict(view, `can do nothing with an outcome for ${target.id}: resolve it without one`);
  const goesOnWithAnswer = isIncident(target) ? target.kind === 'unknown-outcome' && target.blocks : !target.undo;
  if (goesOnWithAnswer && !resolution)
    throw conflict(view, `goes on according to how ${taskName(target.task)} ended: say whether it succeeded or failed`);
  if (isIncident(target) && target.kind === 'past-commit' && resolution?.status === 'succeeded') {
    await refuseIfIncidentsRemain(backend, view);
    return repairer.redrive(id, { note, result: resolution });
  }
  const undoneByHand = isUndoneByHand(target, resolution) ? target.task : undefined;
  try {
    await repairer.command(id, { kind: 'resolve', target: target.id, resolution, undoneByHand, note });
  } catch (error) {
    // On Temporal, a run that has nothing left to repair takes no commands.
    if (error instanceof EngineError && error.code === 'conflict' && undoneByHand !== undefined) {
      const { incidents, pending } = await backend.show(id, 'state');
      if (![...incidents, ...pending].some((each) => each.id === target.id))
        throw conflict(view, `has just settled ${target.id}. ${CHECK_FOR_DOUBLE}`);
    }
    throw error;
  }
}

export async function redrive(
  backend: Backend,
  repairer: Repairer,
  id: string,
  { note, newKey }: Pick<RunRetryOptions, 'note' | 'newKey'>,
): Promise<void> {
  const view = await backend.show(id, 'state');
  if (view.status !== 'faulted' && !view.incidents.some(({ kind }) => kind === 'past-commit'))
    throw conflict(view, `is ${view.status}, and only a faulted run can be redriven`);
  if (view.parent !== undefined && view.status === 'faulted')
    throw conflict(view, `has reported its failure to its parent: redrive ${JSON.stringify(view.parent)}`);
  await refuseIfIncidentsRemain(backend, view);
  if (newKey) for (const incident of view.incidents) refuseNewKey(view, incident);
  return repairer.redrive(id, { note, newKey });
}
