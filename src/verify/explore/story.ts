import { formatDuration } from '../../core/duration.ts';
import { stringifyJson } from '../../core/json-text.ts';
import type { Json } from '../../core/json.ts';
import { type Problem, shortType } from '../../core/problem.ts';
import { askedAbout } from '../../core/reconcile.ts';
import type { Ending } from '../../core/state.ts';
import { describeBug } from '../../hosts/journal/bugs.ts';
import { keyOf } from '../../core/keys.ts';
import { at } from '../lint/file/tree.ts';
import { subscriptionOf } from '../subscription.ts';
import { describeError, nameOf } from './judge/candidate.ts';
import { snapshot } from './play/shared.ts';
import type { Happening, Of, Played } from './play/trace.ts';
import { describeAnswer, describeProvider, isPlainQuestion } from './provider-story.ts';

const LONGEST_VALUE = 80;
const LONGEST_INPUT = 240;
const LONGEST_STATE = 600;
const LONGEST_STORY = 60;
const LONGEST_CYCLE = 8;
/** Beyond this many calls of a task, the calls are not numbered, so that repeated lines can be collapsed. */
const MOST_NUMBERED = 5;

const UUID = /\b([\da-f]{8})(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi;

/** Keys and ids are shortened first, since they would crowd out the amounts. */
function clipped(text: string, longest: number): string {
  const short = text.length > longest ? text.replace(UUID, '$1…') : text;
  return short.length > longest ? `${short.slice(0, longest)}…` : short;
}

const shown = (value: Json | undefined, longest = LONGEST_VALUE) => clipped(stringifyJson(value ?? null), longest);

const labelOf = ({ type, status }: Problem) => `${shortType(type)} (${status})`;

function describeEnding(ending: Ending): string {
  if (ending.status === 'faulted') return `faults with ${labelOf(ending.error)}`;
  return ending.status === 'completed' ? 'completes' : 'ends as cancelled';
}

const leavesOf = (value: Json): Json[] =>
  typeof value === 'object' && value !== null ? Object.values(value).flatMap(leavesOf) : [value];

/** Whether a fake's result says more than the key and the ids that it was sent, so that another run may have changed it. */
function isTelling({ served, request }: Of<'attempt'>): boolean {
  const { output = null, by } = served!;
  if (by !== 'code' || output === null) return false;
  const sent = [keyOf(request.keySeed), ...leavesOf(request.input)];
  const leaves = leavesOf(output);
  return leaves.length === 0 || leaves.some((leaf) => typeof leaf !== 'string' || !sent.includes(leaf));
}

/** The numbers and flags in a value, each with its member's name. A sum may equal an amount of the input by chance. */
function figuresOf(value: Json, name = ''): string[] {
  if (typeof value === 'string' || value === null) return [];
  if (typeof value !== 'object') return [`${name}=${value}`];
  return Object.entries(value).flatMap(([key, inner]) => figuresOf(inner, Array.isArray(value) ? name : key));
}

/** What a fake was sent, if that has a number or a flag that the run had not been started with. */
function describeSent({ served, request, run }: Of<'attempt'>): string {
  if (served?.by !== 'code' || at(request.input, 'idempotencyKey') !== undefined) return '';
  const given = figuresOf(run.info.input);
  const isWorkedOut = figuresOf(request.input).some((figure) => !given.includes(figure));
  return isWorkedOut ? `, sent ${shown(request.input)},` : '';
}

function describeAttempt(attempt: Of<'attempt'>, isAmongOthers: boolean): string {
  const { fault, served, isEffect, toldToStop, outlastsTimer, request } = attempt;
  const acts = (isEffect || request.undoing) && served && !served.error ? 'has its effect, but ' : 'is sent, but ';
  if (served?.repeat === 'changed') return 'is repeated under its key, and has its effect again';
  const byProvider = describeProvider(attempt);
  if (byProvider) return byProvider;
  switch (fault?.kind) {
    case 'refused':
      return 'is refused for good';
    case 'fails':
      return `fails with ${labelOf(fault.error)}`;
    case 'down':
      return 'cannot reach its service';
    case 'lost':
      return `${acts}the reply is lost`;
    case 'silent':
      if (outlastsTimer) return `${acts}gives no reply`;
      return served ? `${acts}times out` : 'times out again';
    case 'late':
      return `${acts}replies only after its timeout`;
    case 'hangs':
      return `${acts}never ends, and is abandoned`;
    case 'crash':
      return `${acts}the process dies before that is recorded`;
    case 'stops':
      return 'stops in time';
    default:
      if (served!.error) return `fails: ${describeError(served!.error)}`;
      if (subscriptionOf(request)) return 'gets a message';
      if (toldToStop) return 'succeeds, although it was told to stop';
      return served!.by === 'other-sample' || (isAmongOthers && isTelling(attempt))
        ? `returns ${shown(served!.output)}`
        : 'succeeds';
  }
}

/** A task's name, with the number of the call where the story has a few of them. */
type Namer = (task: string, key: string) => string;

function namerFor(trace: Happening[]): Namer {
  const keys = new Map<string, Set<string>>();
  for (const one of trace) {
    if (one.kind !== 'attempt' || one.request.undoing || askedAbout(one.request.id)) continue;
    keys.set(one.request.task, (keys.get(one.request.task) ?? new Set<string>()).add(one.request.keySeed));
  }
  return (task, key) => {
    const known = keys.get(task) ?? new Set();
    const number = known.size > 1 && known.size <= MOST_NUMBERED ? [...known].indexOf(key) + 1 : 0;
    return number > 0 ? `${nameOf(task)} #${number}` : nameOf(task);
  };
}

function describeNote({ note, undo }: Of<'note'>, name: Namer): string | undefined {
  switch (note.kind) {
    case 'undoing':
      return `the undo of ${name(note.task, undo?.key.seed ?? '')} starts${undo?.afterAttempt && undo.output === null ? ', with no output' : ''}`;
    case 'undo-skipped':
      return `the effect of ${nameOf(note.task)} is left to another run with the same business key`;
    case 'reconcile':
      return describeAnswer(note);
    case 'caught':
      return `${nameOf(note.task)} catches ${labelOf(note.error)}`;
    case 'retry':
      return `${nameOf(note.task)} tries its body again`;
    case 'final':
      return `${nameOf(note.task)} is final`;
    case 'committed':
      return `${nameOf(note.task)} is the point of no return`;
    case 'cancel-refused':
      return 'the cancel is refused';
    case 'emit':
      return `${nameOf(note.task)} emits ${note.event.type}`;
    case 'incident':
      return note.incident.kind === 'failed-undo'
        ? `the undo of ${nameOf(note.incident.task)} fails for good: ${describeError(note.incident.error)}`
        : undefined;
    default:
      return undefined;
  }
}

const LOCK_VERBS = { waiting: 'waits for', granted: 'takes', deadlock: 'is refused, to end a deadlock,' };

function describe(happening: Happening, name: Namer, isAmongOthers: boolean): string | undefined {
  switch (happening.kind) {
    case 'note':
      return describeNote(happening, name);
    case 'attempt':
      if (isPlainQuestion(happening)) return undefined;
      return `${name(happening.request.task, happening.request.keySeed)}${isAmongOthers ? describeSent(happening) : ''} ${describeAttempt(happening, isAmongOthers)}`;
    case 'lock':
      return isAmongOthers ? `the run ${LOCK_VERBS[happening.status]} the lock ${happening.key}` : undefined;
    case 'outcome': {
      const { outcome, attempts, request } = happening;
      const gaveUp = outcome.status === 'failed' && outcome.error.retryable !== false && attempts > 1;
      return gaveUp ? `${name(request.task, request.keySeed)} has used up its retries` : undefined;
    }
    case 'timer': {
      const { id, duration } = happening;
      if (/:(?:retry|pause)$/.test(id)) return undefined;
      return `a ${/:(?:timeout|attempt)/.test(id) ? 'deadline' : 'wait'} of ${formatDuration(duration)} passes`;
    }
    case 'child-ended':
      return `the child ${happening.workflow} ${describeEnding(happening.ending)}`;
    case 'slow':
      return `${nameOf(happening.task)} is held up`;
    case 'cancel':
      return 'someone cancels the run';
    case 'event':
      return `the event ${happening.event.type} comes${happening.isOther ? `, with ${shown(happening.event.data)}` : ''}`;
    case 'silence':
      return `no event comes for ${nameOf(happening.task)}`;
  }
}

function describeEnd({ end, runs, trace }: Played): string {
  const { ending } = runs[0]!;
  if (ending) return `the run ${describeEnding(ending)}`;
  const [bug] = runs.flatMap(({ execution: { stop } }) =>
    stop?.kind === 'bug' ? [describeBug(stop.error).error] : [],
  );
  if (bug) return `the run is blocked by a bug: ${describeError(bug)}`;
  if (end === 'held' && trace.findLast((one) => one.kind === 'lock')?.status === 'waiting')
    return 'the run still waits for its lock';
  return end === 'held'
    ? 'the run waits for an operator'
    : end === 'stalled'
      ? 'the run waits, with no deadline'
      : 'and so on';
}

/** Collapses a repeating sequence of lines into one line with a count. */
function collapseRepeats(lines: string[]): string[] {
  const collapsed: string[] = [];
  for (let start = 0; start < lines.length;) {
    const repeats = (length: number) => {
      let end = start + length;
      while (end < lines.length && lines[end] === lines[end - length]) end++;
      return Math.floor((end - start) / length);
    };
    const length = Array.from({ length: LONGEST_CYCLE }, (_, index) => index + 1).find((one) => repeats(one) > 2);
    const cycle = lines.slice(start, start + (length ?? 1)).join('; ');
    collapsed.push(length ? `${cycle} (${repeats(length).toLocaleString('en')} times)` : cycle);
    start += length ? length * repeats(length) : 1;
  }
  return collapsed;
}

/** The lines of one run, each with its place in the trace. */
function linesOf({ trace }: Played, isAmongOthers: boolean): Map<Happening, string> {
  const name = namerFor(trace);
  return new Map(
    trace.flatMap((happening) => {
      const { parent, info } = happening.run;
      const line = describe(happening, name, isAmongOthers);
      return line === undefined ? [] : [[happening, parent ? `in ${info.workflow}, ${line}` : line]];
    }),
  );
}

function shortened(lines: string[]): string[] {
  const collapsed = collapseRepeats(lines);
  const excess = collapsed.length - LONGEST_STORY;
  if (excess > 0) collapsed.splice(LONGEST_STORY / 2, excess, `… ${excess} more …`);
  return collapsed;
}

const suppositionsOf = ({ case: { variation } }: Played) =>
  variation ? [`suppose that ${variation.field} is ${shown(variation.value)}`] : [];

function storyOfSeveral({ trace, fakes }: Played, sides: Played[]): string[] {
  const lines = new Map<Happening, string[]>();
  const openings = sides.flatMap((side, index) => {
    const numbered = (line: string) => `run ${index + 1}: ${line}`;
    for (const [happening, line] of linesOf(side, true)) lines.set(happening, [numbered(line)]);
    const { ending } = side.runs[0]!;
    const output = ending?.status === 'completed' && ending.output !== null ? ` with ${shown(ending.output)}` : '';
    const last = side.trace.at(-1) ?? trace.at(-1)!;
    lines.set(last, [...(lines.get(last) ?? []), numbered(describeEnd(side) + output)]);
    return [`the input is ${shown(side.case.input, LONGEST_INPUT)}`, ...suppositionsOf(side)].map(numbered);
  });
  const state = fakes!.state === undefined ? [] : [clipped(snapshot(fakes!.state).replace(/\s+/g, ' '), LONGEST_STATE)];
  return [
    ...openings,
    ...shortened(trace.flatMap((happening) => lines.get(happening) ?? [])),
    ...state.map((text) => `the fakes are left with ${text}`),
  ];
}

/** A schedule in words, a line for each thing that happened. */
export function storyOf(played: Played, hasSeveralInputs: boolean): string[] {
  if (played.sides) return storyOfSeveral(played, played.sides);
  return [
    ...(hasSeveralInputs ? [`the input is ${shown(played.case.input, LONGEST_INPUT)}`] : []),
    ...suppositionsOf(played),
    ...shortened([...linesOf(played, false).values()]),
    describeEnd(played),
  ];
}
