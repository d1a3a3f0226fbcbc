import type { Json } from '../../../core/json.ts';
import type { Entry } from '../../journal/entries.ts';

// The entries that every run writes are stored as lists, which halves a row. This is a storage format.

type StepList = [id: string, task: string, step: string, input: Json, keySeed: string];

type List =
  | [kind: 0, at: number]
  | [kind: 1, name: string, task: string]
  | [kind: 2, ...StepList]
  | [kind: 3, id: string, at: number, limit: number | null]
  | [kind: 4, id: string, at: number, output: Json]
  /** A task, its step and the step's attempt. */
  | [kind: 5, ...StepList, name: string, at: number, limit: number | null]
  | [kind: 6, id: string, workflow: string, nonce: string, input: Json, startedAt: number, definition: string | null]
  | [kind: 7, at: number, output: Json];

export type Packed = Entry | List;

function countMembers(object: object): number {
  let count = 0;
  for (const name in object) if (object[name as keyof object] !== undefined) count++;
  return count;
}

/** An entry with any member that its list has no place for has no list. */
function listOf(entry: Entry): List | false {
  const members = countMembers(entry);
  switch (entry.t) {
    case 'begin':
      return members === 2 && [0, entry.at];
    case 'note': {
      const { note } = entry;
      return members === 2 && note.kind === 'task' && countMembers(note) === 3 && [1, note.name, note.task];
    }
    case 'step':
      return members === 6 && [2, entry.id, entry.task, entry.step, entry.input, entry.keySeed];
    case 'attempt':
      return members === (entry.limit === undefined ? 3 : 4) && [3, entry.id, entry.at, entry.limit ?? null];
    case 'outcome': {
      const { outcome } = entry;
      const isPlain = members === 4 && outcome.status === 'succeeded' && countMembers(outcome) === 2;
      return isPlain && [4, entry.id, entry.at, outcome.output];
    }
    case 'start': {
      const { id, workflow, nonce, input, startedAt, definition } = entry.info;
      const isPlain = members === 2 && countMembers(entry.info) === (definition === undefined ? 5 : 6);
      return isPlain && [6, id, workflow, nonce, input, startedAt, definition ?? null];
    }
    case 'close': {
      const { ending } = entry;
      const isPlain = members === 3 && ending.status === 'completed' && countMembers(ending) === 2;
      return isPlain && [7, entry.at, ending.output];
    }
    default:
      return false;
  }
}

const is = <Kind extends List[0]>(packed: Packed | undefined, kind: Kind): packed is Extract<List, { 0: Kind }> =>
  Array.isArray(packed) && packed[0] === kind;

export function pack(entries: Entry[]): Packed[] {
  const packed: Packed[] = [];
  for (const entry of entries) {
    const next = listOf(entry) || entry;
    const task = packed.at(-2);
    const step = packed.at(-1);
    if (is(next, 3) && is(step, 2) && is(task, 1) && next[1] === step[1] && task[2] === step[2]) {
      packed.pop();
      packed[packed.length - 1] = [5, step[1], step[2], step[3], step[4], step[5], task[1], next[2], next[3]];
    } else packed.push(next);
  }
  return packed;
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
      const [, id, at, output] = packed;
      return { t: 'outcome', id, at, outcome: { status: 'succeeded', output } };
    }
    case 5: {
      const [, id, task, step, input, keySeed, name, at, limit] = packed;
      return unpack([
        [1, name, task],
        [2, id, task, step, input, keySeed],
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
