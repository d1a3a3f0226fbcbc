import type { Json } from '../../../core/json.ts';
import type { Entry } from '../../journal/entries.ts';

// The entries that every step writes are stored as lists, which takes a third off a row. This is a storage format.

type List =
  | [kind: 0, at: number]
  | [kind: 1, name: string, task: string]
  | [kind: 2, id: string, task: string, step: string, input: Json, keySeed: string]
  | [kind: 3, id: string, at: number, limit: number | null]
  | [kind: 4, id: string, at: number, output: Json];

export type Packed = Entry | List;

function countMembers(object: object): number {
  let count = 0;
  for (const name in object) if (object[name as keyof object] !== undefined) count++;
  return count;
}

/** An entry with any member that its list has no place for stays as it is. */
export function pack(entry: Entry): Packed {
  const members = countMembers(entry);
  switch (entry.t) {
    case 'begin':
      return members === 2 ? [0, entry.at] : entry;
    case 'note': {
      const { note } = entry;
      return members === 2 && note.kind === 'task' && countMembers(note) === 3 ? [1, note.name, note.task] : entry;
    }
    case 'step':
      return members === 6 ? [2, entry.id, entry.task, entry.step, entry.input, entry.keySeed] : entry;
    case 'attempt':
      return members === (entry.limit === undefined ? 3 : 4) ? [3, entry.id, entry.at, entry.limit ?? null] : entry;
    case 'outcome': {
      const { outcome } = entry;
      const isPlain = members === 4 && outcome.status === 'succeeded' && countMembers(outcome) === 2;
      return isPlain ? [4, entry.id, entry.at, outcome.output] : entry;
    }
    default:
      return entry;
  }
}

export function unpack(packed: Packed): Entry {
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
  }
}
