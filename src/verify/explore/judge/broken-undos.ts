import type { Json } from '../../../core/json.ts';
import { keyOf } from '../../../core/keys.ts';
import { chainOf, type Problem, standardName } from '../../../core/problem.ts';
import type { Played } from '../play/trace.ts';
import { type Candidate, describeError, isFile, nameOf, onMadeUpData } from './candidate.ts';
import type { UndoRun } from './undos.ts';

type Leaf = string | number | bigint | boolean | null;

function leavesOf(value: Json, path = '', leaves = new Map<string, Leaf>()): Map<string, Leaf> {
  if (typeof value !== 'object' || value === null) return leaves.set(path, value);
  for (const [key, item] of Object.entries(value)) leavesOf(item, `${path}.${key}`, leaves);
  return leaves;
}

/**
 * Whether a value that the undo copies from the output is now missing, or has become "null" or "undefined" in a string.
 */
function hasLostOutput(input: Json, whole: { input: Json; output: Json }): boolean {
  const parts = [...leavesOf(whole.output).values()].filter((part) => part !== null && part !== '').map(String);
  const sent = leavesOf(input);
  return [...leavesOf(whole.input)].some(([path, was]) => {
    const now = sent.get(path) ?? null;
    if (now === null) return was !== null && parts.includes(String(was));
    const emptied = (part: string) =>
      ['', 'null', 'undefined'].some((none) => (was as string).replace(part, none) === now);
    return typeof was === 'string' && was !== now && parts.some(emptied);
  });
}

const ID_FIELD = /(?:[._]id|Id|ID|[rR]ef|[rR]eference)$/;

/** Whether the service is given any other way to find the effect. */
const identifies = (input: Json, key: string) =>
  [...leavesOf(input)].some(([path, value]) => value !== null && (String(value).includes(key) || ID_FIELD.test(path)));

/** The undo's attempts that were answered by samples. A fake or a real step checks its own input. */
const unjudgedIn = ({ attempts }: UndoRun) => attempts.filter(({ served }) => served && served.by !== 'code');

/** Finds an undo that reads an id which the user's sample output does not have. */
function missesField(run: UndoRun, { trace }: Played): Candidate[] {
  const { outline, task, undo, output = null } = run;
  if (output === null || !undo) return [];
  return unjudgedIn(run).flatMap(({ request }) => {
    const leaves = [...leavesOf(request.input)];
    const [field] = leaves.find(([path, value]) => value === null && ID_FIELD.test(path)) ?? [];
    if (field === undefined || identifies(request.input, keyOf(undo.key.seed))) return [];
    const parts = [...leavesOf(output).values()];
    if (leaves.some(([, value]) => typeof value === 'string' && parts.includes(value))) return [];
    if (!trace.some((one) => one.kind === 'attempt' && one.request.task === task && one.served?.isOwn)) return [];
    return {
      rule: 'undo-breaks',
      outline,
      task,
      spot: isFile(outline) ? { task: request.task, key: ['with'] } : undefined,
      message: `${nameOf(request.task)} is sent null as ${field.slice(1)}, and no other way to find the effect of ${nameOf(task)}`,
      fix: `Compare the fields that it reads with the output of ${nameOf(task)}.`,
    };
  });
}

function lacksOutput(run: UndoRun, { trace }: Played): Candidate[] {
  const { outline, task, undo, output } = run;
  if (output !== null || !undo?.afterAttempt) return [];
  return unjudgedIn(run)
    .filter(({ request }) => !identifies(request.input, keyOf(undo.key.seed)))
    .map(({ request }) => ({
      rule: 'undo-lacks-output',
      outline,
      task,
      spot: isFile(outline) ? { task: request.task, key: ['with'] } : undefined,
      message: `${nameOf(request.task)} names the effect by the output of ${nameOf(task)}, and is sent nothing when there is none`,
      fix: `Name the effect by ${isFile(outline) ? '$undo.idempotencyKey' : 'the idempotencyKey of the facts'}, or by a business id.`,
      isHarmless: !trace.some((one) => one.kind === 'attempt' && one.request.task === task && one.served),
      isConfirmed(evidence) {
        const whole = evidence.sentWithOutput.get(outline, `${task}\n${request.task}`);
        return !!whole && hasLostOutput(request.input, whole);
      },
    }));
}

/** The error that stopped an undo, unless the schedule injected it or the undo raised it on purpose. */
function ownError({ error, attempts, isOver, outline, at }: UndoRun, { end, trace }: Played): Problem | undefined {
  const last = attempts.at(-1);
  if (!isOver) return end === 'endless' && !last?.fault ? last?.served?.error : undefined;
  if (!error || last?.served?.repeat === 'failed') return undefined;
  if (outline.definitionOf(error.instance ?? '')?.raise && error.title !== 'Expression Error') return undefined;
  const wasDelayed = trace.slice(at).some(({ kind }) => kind === 'slow' || kind === 'silence');
  if (wasDelayed && standardName(error.type) === 'timeout') return undefined;
  const injected = attempts.filter(({ fault }) => fault?.lasts ?? (fault && last?.fault === fault));
  const isInjected = injected.length > 0 && !chainOf(error).every(({ title }) => title === 'Expression Error');
  return isInjected ? undefined : error;
}

function breaks(undo: UndoRun, played: Played): Candidate[] {
  const error = ownError(undo, played);
  if (!error) return [];
  const { outline, task } = undo;
  const isBlind = undo.output === null && undo.undo?.afterAttempt;
  const failing =
    isFile(outline) && error.instance && outline.definitionOf(error.instance) ? error.instance : undefined;
  const candidate: Candidate = {
    rule: 'undo-breaks',
    outline,
    task,
    spot: failing ? { task: failing } : { task, key: ['undo'] },
    message: `the undo of ${nameOf(task)} breaks${isBlind ? ' when there is no output' : ''}: ${describeError(error)}`,
    fix: isBlind
      ? 'An undo that is registered before the attempt must cope with a null output, and with no effect to take back.'
      : 'Correct the undo.',
  };
  if (!played.isMadeUp) return [candidate];
  const otherwise = onMadeUpData(outline, failing ?? task, error);
  // If the undo works on the same guessed data when it has an output, the missing output is what broke it.
  return [
    isBlind ? { ...candidate, isConfirmed: ({ undoWorked }) => !!undoWorked.get(outline, task), otherwise } : otherwise,
  ];
}

export const judgeUndos = (played: Played, undos: UndoRun[]): Candidate[] =>
  undos.flatMap((undo) => [...breaks(undo, played), ...lacksOutput(undo, played), ...missesField(undo, played)]);
