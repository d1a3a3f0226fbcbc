import { isWithin } from '../../../core/place.ts';
import { RECURRING_FIX } from '../../lint/rules.ts';
import type { SimulatedRun } from '../play/simulated-run.ts';
import type { Happening, Of, Played } from '../play/trace.ts';
import type { Outline } from '../read/outline.ts';
import { type Candidate, isFile, nameOf } from './candidate.ts';
import { earlyEndsIn } from './early-ends.ts';
import type { UndoRun } from './undos.ts';

/** What one step did under one key. */
export interface Effect {
  attempt: Of<'attempt'>;
  /** The position, with the run's prefix. */
  position: string;
  /** Its index in the trace. */
  at: number;
  /** The run was told that it succeeded. */
  isKnown: boolean;
}

export function effectsIn(trace: Happening[], isEffect = (attempt: Of<'attempt'>) => attempt.isEffect): Effect[] {
  const effects = new Map<string, Effect>();
  for (const [at, attempt] of trace.entries()) {
    if (attempt.kind !== 'attempt' || !isEffect(attempt) || !attempt.served) continue;
    const { run, request, served, fault } = attempt;
    if (served.error && !served.unknown) continue;
    const position = run.prefix + request.id;
    const key = `${position}\n${request.keySeed}`;
    if (!effects.get(key)?.isKnown) effects.set(key, { attempt, position, at, isKnown: !fault && !served.error });
  }
  return [...effects.values()];
}

/**
 * Whether an undo accounts for its effect. One that had the output and chose to do nothing is trusted, and one that
 * failed is left to an operator.
 */
export const settles = ({ acted, error, isOver, output, attempts }: UndoRun): boolean =>
  acted || !!error || !isOver || (output !== null && attempts.length === 0);

export const failedAround = (run: SimulatedRun): SimulatedRun | undefined =>
  run.ending && run.ending.status !== 'completed' ? run : run.parent && failedAround(run.parent.run);

function idleUndo({ attempt: { outline, request } }: Effect, undo: UndoRun): Candidate {
  const swallows = undo.attempts.length > 0;
  return {
    rule: swallows ? 'effect-left' : 'undo-lacks-output',
    outline,
    task: request.task,
    spot: { task: undo.task, key: ['undo'] },
    message: swallows
      ? `the undo of ${nameOf(undo.task)} hides its own failure, so the effect stays and nobody is told`
      : `the undo of ${nameOf(undo.task)} does nothing when there is no output, although the effect may be there`,
    fix: swallows
      ? 'Let the error leave the undo, so that an operator sees it.'
      : 'Name the effect by $undo.idempotencyKey.',
  };
}

function waysToUndo(run: SimulatedRun, outline: Outline): string {
  if (run.isCommitted) return 'A `commit` discards its undo. Have it succeed or be undone before that.';
  if (isFile(outline)) return 'Pass its failure on, or handle it in a `try` around this task.';
  return 'Catching a failure undoes nothing. Throw it on, or make the call in `run.scope` and catch around that.';
}

/** For a step that has no undo. */
function adviceFor({ recurring }: Outline, task: string, undo: string): string {
  if (recurring.has(task)) return RECURRING_FIX;
  return `Give it ${undo}. If it may stay, as a mail or a log entry may, mark it \`undo: false\`; if there is no way back, \`commit\`; if it changes nothing, \`readOnly\`.`;
}

function unknownOutcome({ attempt: { outline, request, run } }: Effect): Candidate | undefined {
  const incident = run.execution.run.incidents.unknownUnder(request.keySeed);
  // An abandoned attempt leaves an incident even after its undo has run, and no change to the workflow avoids that.
  if (!incident || incident.holds || incident.undone) return undefined;
  const { task } = request;
  if (typeof incident.undo === 'object' && incident.undo.afterAttempt)
    return {
      rule: 'unknown-outcome',
      outline,
      task,
      message: `${nameOf(task)} may have had its effect, and the run completes without running its undo`,
      fix: waysToUndo(run, outline),
    };
  const early = isFile(outline) ? '`undo: { after: attempt, do: [...] }`' : "`undo: { step, after: 'attempt' }`";
  return {
    rule: 'unknown-outcome',
    outline,
    task,
    spot: { task, key: ['undo'] },
    message: `${nameOf(task)} may have had its effect, and nothing undoes it`,
    fix: incident.undo
      ? `Register its undo before the attempt, with ${early}, and name the effect by its idempotency key.`
      : adviceFor(outline, task, early),
  };
}

function leftInPlace({ attempt: { outline, request } }: Effect, when: string): Candidate {
  return {
    rule: 'effect-left',
    outline,
    task: request.task,
    message: `the effect of ${nameOf(request.task)} stays ${when}`,
    fix: adviceFor(outline, request.task, 'an undo'),
  };
}

/** The final parts that completed: each one's position, with the run's prefix, and its index in the trace. */
const finalPartsOf = ({ trace }: Played): { position: string; at: number }[] =>
  trace.flatMap((one, at) =>
    one.kind === 'note' && one.note.kind === 'final' ? { position: one.run.prefix + one.note.position, at } : [],
  );

/** Finds the effects that remain at the end of a schedule and should not. */
export function judgeEffects(played: Played, undos: UndoRun[]): Candidate[] {
  if (played.end !== 'ended') return [];
  const effects = effectsIn(played.trace);
  const endedEarly = earlyEndsIn(played, effects);
  const finalParts = finalPartsOf(played);
  return effects.flatMap((effect) => {
    const { run, outline, request, toldToStop } = effect.attempt;
    const undone = undos.filter((undo) => undo.at > effect.at && isWithin(effect.position, undo.position));
    const unknown = effect.isKnown ? undefined : unknownOutcome(effect);
    if ((!unknown && undone.some(settles)) || outline.excused.has(request.task)) return [];
    if (outline.onTheWayOut.has(request.task) && !request.undoStep && !request.hasUndoTasks) return [];
    if (unknown) return unknown;
    if (finalParts.some(({ position, at }) => at > effect.at && isWithin(effect.position, position))) return [];
    if (undone[0]) return idleUndo(effect, undone[0]);
    if (!effect.isKnown || run.isCommitted) return [];
    const failed = failedAround(run)?.ending;
    if (failed) return leftInPlace(effect, `when the run ${failed.status === 'faulted' ? 'faults' : 'is cancelled'}`);
    return toldToStop ? leftInPlace(effect, 'when the run goes on without it') : (endedEarly(effect) ?? []);
  });
}
