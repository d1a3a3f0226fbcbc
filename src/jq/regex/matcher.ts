// A backtracking matcher that charges the step budget for every move. V8's RegExp cannot be interrupted, so one bad
// pattern would hang the process. It also lacks atomic groups, inline options and Unicode's \w and \b.
import { allocateArray, spend, spendOnText } from '../runtime/budget.ts';
import { widthAt } from '../values/text.ts';
import type { Regex, RegexState } from './states.ts';

/** Offsets in UTF-16 units: the start and end of the match, then of each group. -1 marks a group that took no part. */
export type Spans = number[];

export interface SearchOptions {
  global: boolean;
  skipEmpty: boolean;
  longest: boolean;
}

const FAILED = -1;

export function findMatches(regex: Regex, text: string, search: SearchOptions): Spans[] {
  spendOnText(text);
  const matcher = new Matcher(regex, text);
  const matches = [];
  for (let from = 0, spans; from <= text.length && (spans = matcher.find(from, search));) {
    matches.push(spans);
    if (!search.global) break;
    const [start = 0, end = 0] = spans;
    from = end > start ? end : end + widthAt(text, end);
  }
  return matches;
}

class Matcher {
  private readonly regex: Regex;
  private readonly text: string;
  private readonly slots: number[];
  /** Pairs of a slot and its earlier value, for backtracking. */
  private readonly changes: number[] = [];
  /** The forks not taken yet: a state each, and a pair of a position and a length of `changes`. */
  private readonly forks: RegexState[] = [];
  private readonly forkMarks: number[] = [];

  constructor(regex: Regex, text: string) {
    this.regex = regex;
    this.text = text;
    this.slots = new Array<number>(regex.slots).fill(-1);
  }

  find(from: number, { skipEmpty, longest }: SearchOptions): Spans | undefined {
    let best: Spans | undefined;
    let bestLength = skipEmpty ? 0 : -1;
    let start = from;
    const accept = (end: number): boolean => {
      if (end - start <= bestLength) return false;
      bestLength = end - start;
      allocateArray(this.slots.length);
      best = this.slots.slice(0, 2 * (this.regex.names.length + 1));
      best[1] = end;
      // Refusing a match makes the walk go on to look for a longer one.
      return !longest;
    };
    for (; start <= this.text.length && (longest || !best); start += widthAt(this.text, start)) {
      this.slots[0] = start;
      this.walk(this.regex.start, start, accept);
      this.undo(0);
    }
    return best;
  }

  /** Returns the end offset of the first accepted path through the graph, and keeps its groups. */
  private walk(start: RegexState, position: number, accept?: (end: number) => boolean): number {
    const { text, slots, changes, forks, forkMarks } = this;
    const [outerForks, outerChanges] = [forks.length, changes.length];
    for (let state = start; ;) {
      spend(1);
      let next: RegexState | undefined;
      switch (state.kind) {
        case 'character': {
          const code = text.codePointAt(position);
          if (code === undefined || !state.test(code)) break;
          position += code > 0xffff ? 2 : 1;
          next = state.next;
          break;
        }
        case 'anchor':
          if (state.test(text, position)) next = state.next;
          break;
        case 'fork':
          forks.push(state.otherwise);
          forkMarks.push(position, changes.length);
          next = state.next;
          break;
        case 'save':
          changes.push(state.slot, slots[state.slot] as number);
          slots[state.slot] = position;
          next = state.next;
          break;
        case 'loop':
          next = slots[state.slot] === position ? state.whenEmpty : state.next;
          break;
        case 'reference':
        case 'atomic':
          position = state.kind === 'atomic' ? this.walk(state.body, position) : this.repeatGroup(state, position);
          if (position !== FAILED) next = state.next;
          break;
        case 'look':
          if (this.look(state, position) !== state.negated) next = state.next;
          break;
        case 'accept':
          if (accept && !accept(position)) break;
          forks.length = outerForks;
          forkMarks.length = 2 * outerForks;
          return position;
      }
      if (next) state = next;
      else if (forks.length > outerForks) {
        state = forks.pop() as RegexState;
        this.undo(forkMarks.pop() as number);
        position = forkMarks.pop() as number;
      } else {
        this.undo(outerChanges);
        return FAILED;
      }
    }
  }

  private undo(length: number): void {
    const { changes, slots } = this;
    while (changes.length > length) {
      const earlier = changes.pop() as number;
      slots[changes.pop() as number] = earlier;
    }
  }

  private look({ body, reachBack }: RegexState & { kind: 'look' }, position: number): boolean {
    if (reachBack === undefined) return this.walk(body, position) !== FAILED;
    for (let start = position; start >= Math.max(0, position - reachBack); start--) {
      const splitsPair = widthAt(this.text, start - 1) === 2;
      if (!splitsPair && this.walk(body, start, (end) => end === position) !== FAILED) return true;
    }
    return false;
  }

  private repeatGroup({ group, ignoreCase }: RegexState & { kind: 'reference' }, position: number): number {
    const [start = -1, end = -1] = this.slots.slice(2 * group, 2 * group + 2);
    if (end < 0 || end < start) return FAILED;
    const captured = this.text.slice(start, end);
    const here = this.text.slice(position, position + captured.length);
    spendOnText(captured);
    const same = ignoreCase ? captured.toLowerCase() === here.toLowerCase() : captured === here;
    return same ? position + captured.length : FAILED;
  }
}
