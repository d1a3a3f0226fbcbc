import type { Json } from '../../../core/json.ts';
import type { UndoPlan } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import { redact } from '../../journal/redact.ts';

// The entries that every run writes are stored as lists, which halves a row. This is a storage format.

type StepList = [id: string, task: string, step: string, input: Json, keySeed: string];
/** How long before the outcome the key was first sent, and for how long from then it is kept. */
type Kept = [] | [age: number, window: number];

type List =
  | [kind: 0, at: number]
  | [kind: 1, name: string, task: string]
  | [kind: 2, ...StepList]
  | [kind: 3, id: string, at: number, limit: number | null]
  | [kind: 4, id: string, at: number, output: Json, ...Kept]
  /** A task, its step and the step's attempt. */
  | [kind: 5, ...StepList, name: string, at: number, limit: number | null, plan?: UndoPlan | null]
  | [kind: 6, id: string, workflow: string, nonce: string, input: Json, startedAt: number, definition: string | null]
  | [kind: 7, at: number, output: Json];

export type Packed = Entry | List;

function countMembers(object: object): number {
  let count = 0;
  for (const name in object) if (object[name as keyof object] !== undefined) count++;
  return count;
}

type Of<Kind> = Extract<Entry, { t: Kind }>;
type TaskNote = Of<'note'> & { note: { kind: 'task' } };

const isPlainTask = (entry: Of<'note'>): entry is TaskNote =>
  entry.note.kind === 'task' && countMembers(entry) === 2 && countMembers(entry.note) === 3;
const isPlainStep = (entry: Of<'step'>) => countMembers(entry) === (entry.plan === undefined ? 6 : 7);
const isPlainAttempt = (entry: Of<'attempt'>) => countMembers(entry) === (entry.limit === undefined ? 3 : 4);

/** An entry with any member that its list has no place for has no list. */
function listOf(entry: Entry): List | false {
  switch (entry.t) {
    case 'begin':
      return countMembers(entry) === 2 && [0, entry.at];
    case 'note':
      return isPlainTask(entry) && [1, entry.note.name, entry.note.task];
    case 'step':
      return (
        isPlainStep(entry) &&
        entry.plan === undefined && [2, entry.id, entry.task, entry.step, entry.input, entry.keySeed]
      );
    case 'attempt':
      return isPlainAttempt(entry) && [3, entry.id, entry.at, entry.limit ?? null];
    case 'outcome': {
      const { id, at, outcome } = entry;
      if (countMembers(entry) !== 4 || outcome.status !== 'succeeded') return false;
      const { output, sentAt, keptUntil } = outcome;
      if (sentAt === undefined || keptUntil === undefined) return countMembers(outcome) === 2 && [4, id, at, output];
      return countMembers(outcome) === 4 && [4, id, at, output, at - sentAt, keptUntil - sentAt];
    }
    case 'start': {
      const { id, workflow, nonce, input, startedAt, definition } = entry.info;
      const isPlain = countMembers(entry) === 2 && countMembers(entry.info) === (definition === undefined ? 5 : 6);
      return isPlain && [6, id, workflow, nonce, input, startedAt, definition ?? null];
    }
    case 'close': {
      const { ending } = entry;
      const isPlain = countMembers(entry) === 3 && ending.status === 'completed' && countMembers(ending) === 2;
      return isPlain && [7, entry.at, ending.output];
    }
    default:
      return false;
  }
}

/** The one list for a task, its step and the step's attempt, if those are the entries from `first` on. */
function listOfCall(entries: Entry[], first: number): List | false {
  const task = entries[first]!;
  const step = entries[first + 1];
  const attempt = entries[first + 2];
  if (task.t !== 'note' || step?.t !== 'step' || attempt?.t !== 'attempt') return false;
  if (!isPlainTask(task) || !isPlainStep(step) || !isPlainAttempt(attempt)) return false;
  const { id, input, keySeed, plan } = step;
  if (attempt.id !== id || task.note.task !== step.task) return false;
  const list: List = [5, id, step.task, step.step, input, keySeed, task.note.name, attempt.at, attempt.limit ?? null];
  if (plan !== undefined) list.push(plan);
  return list;
}

export function pack(entries: Entry[]): Packed[] {
  const packed: Packed[] = [];
  for (let next = 0; next < entries.length;) {
    const call = listOfCall(entries, next);
    packed.push(call || listOf(entries[next]!) || entries[next]!);
    next += call ? 3 : 1;
  }
  return packed;
}

/**
 * What is stored in the clear beside an encoded entry. A list stays a list, with blanks for what `redact` would drop, since
 * writing it out in full costs as much as encrypting it. A reader removes the blanks with `redact`.
 */
export function outlineOf(packed: Packed): Packed {
  if (!Array.isArray(packed)) return redact(packed);
  switch (packed[0]) {
    case 0:
    case 1:
    case 3:
      return packed;
    case 2: {
      const [, id, task, step] = packed;
      return [2, id, task, step, null, ''];
    }
    case 4: {
      const [, id, at] = packed;
      return [4, id, at, null];
    }
    case 5: {
      const [, id, task, step, , , name, at, limit] = packed;
      return [5, id, task, step, null, '', name, at, limit];
    }
    case 6: {
      const [, id, workflow, , , startedAt, definition] = packed;
      return [6, id, workflow, '', null, startedAt, definition];
    }
    case 7:
      return [7, packed[1], null];
  }
}

function entriesOf(packed: Packed): Entry | Entry[] {
  if (!Array.isArray(packed)) return packed;
  switch (packed[0]) {
    case 0:
      return { t: 'begin', at: packed[1] };
    case 1:
      return { t: 'note', note: { kind: 'task', name: packed[1], task: packed[2] } };
    case 2: {
      const [, id, task, step, input, keySeed] = packed;
      return { t: 'step', id, task, step, input, keySeed };
    }
    case 3: {
      const [, id, at, limit] = packed;
      return limit === null ? { t: 'attempt', id, at } : { t: 'attempt', id, at, limit };
    }
    case 4: {
      const [, id, at, output, age, window = 0] = packed;
      const kept = age === undefined ? {} : { sentAt: at - age, keptUntil: at - age + window };
      return { t: 'outcome', id, at, outcome: { status: 'succeeded', output, ...kept } };
    }
    case 5: {
      const [, id, task, step, input, keySeed, name, at, limit, plan] = packed;
      return unpack([
        [1, name, task],
        plan !== undefined ? { t: 'step', id, task, step, input, keySeed, plan } : [2, id, task, step, input, keySeed],
        [3, id, at, limit],
      ]);
    }
    case 6: {
      const [, id, workflow, nonce, input, startedAt, definition] = packed;
      const info = { id, workflow, nonce, input, startedAt };
      return { t: 'start', info: definition === null ? info : { ...info, definition } };
    }
    case 7:
      return { t: 'close', at: packed[1], ending: { status: 'completed', output: packed[2] } };
  }
}

export const unpack = (packed: Packed[]): Entry[] => packed.flatMap(entriesOf);
