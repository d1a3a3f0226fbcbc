import { spend } from '../runtime/budget.ts';
import type { CharacterTest } from './characters.ts';
import { invalid } from './source.ts';
import { parseRegex } from './syntax.ts';
import type { RegexNode, RegexFlags, PositionTest } from './syntax.ts';

/** A node of the graph that the matcher walks. Slots 2n and 2n + 1 hold the ends of group n. */
export type RegexState =
  | { kind: 'character'; test: CharacterTest; next: RegexState }
  | { kind: 'anchor'; test: PositionTest; next: RegexState }
  | { kind: 'fork'; next: RegexState; otherwise: RegexState }
  | { kind: 'save'; slot: number; next: RegexState }
  | { kind: 'loop'; slot: number; next: RegexState; whenEmpty: RegexState }
  | { kind: 'reference'; group: number; ignoreCase: boolean; next: RegexState }
  | { kind: 'atomic'; body: RegexState; next: RegexState }
  | { kind: 'look'; body: RegexState; negated: boolean; reachBack: number | undefined; next: RegexState }
  | { kind: 'accept' };

export interface Regex {
  start: RegexState;
  names: (string | null)[];
  slots: number;
  /** The work of compiling it, in steps. */
  cost: number;
}

const ACCEPT: RegexState = { kind: 'accept' };
/** Counted repeats are written out, so this also limits their counts. */
const MAX_SIZE = 100_000;
const STEPS_PER_PATTERN_CHARACTER = 2;
const MAX_CACHED = 64;
const MAX_CACHED_COST = 5_000;

const cache = new Map<string, Regex>();

/** Charges the same budget on a cache hit as on a miss, so that earlier evaluations cannot change an outcome. */
export function compileRegex(pattern: string, options: RegexFlags): Regex {
  spend(pattern.length * STEPS_PER_PATTERN_CHARACTER);
  const key = `${+options.i}${+options.s}${+options.x}${pattern}`;
  const regex = cache.get(key) ?? build(pattern, options);
  if (cache.size > MAX_CACHED) cache.clear();
  if (regex.cost <= MAX_CACHED_COST) cache.set(key, regex);
  spend(regex.cost);
  return regex;
}

/** The most UTF-16 units that an expression can match. */
function widthOf(expression: RegexNode): number {
  switch (expression.kind) {
    case 'character':
      return 2;
    case 'sequence':
    case 'choice':
      return expression.items.reduce((sum, item) => sum + widthOf(item), 0);
    case 'repeat':
      return widthOf(expression.body) * expression.most || 0;
    case 'group':
    case 'atomic':
      return widthOf(expression.body);
    case 'reference':
      return Infinity;
    default:
      return 0;
  }
}

function build(pattern: string, options: RegexFlags): Regex {
  const { expression: whole, names } = parseRegex(pattern, options);
  let slots = 2 * (names.length + 1);
  let cost = 0;
  const refuse = (problem: string): never => (spend(cost), invalid(problem));

  function repeat({ body, least, most, lazy }: RegexNode & { kind: 'repeat' }, exit: RegexState): RegexState {
    const fork = (again: RegexState): RegexState & { kind: 'fork' } =>
      lazy ? { kind: 'fork', next: exit, otherwise: again } : { kind: 'fork', next: again, otherwise: exit };
    let state = exit;
    if (most === Infinity) {
      // A round that consumes nothing ends the loop; the slot holds where the round began.
      const end: RegexState = { kind: 'loop', slot: slots++, next: exit, whenEmpty: exit };
      state = end.next = fork({ kind: 'save', slot: end.slot, next: link(body, end) });
    } else for (let count = least; count < most; count++) state = fork(link(body, state));
    for (let count = 0; count < least; count++) state = link(body, state);
    return state;
  }

  function link(expression: RegexNode, next: RegexState): RegexState {
    if (++cost > MAX_SIZE) refuse('the pattern or one of its repeat counts is too big');
    switch (expression.kind) {
      case 'character':
        return { kind: 'character', test: expression.test, next };
      case 'anchor':
        return { kind: 'anchor', test: expression.test, next };
      case 'sequence':
        return expression.items.reduceRight((rest, item) => link(item, rest), next);
      case 'choice':
        return expression.items
          .map((item) => link(item, next))
          .reduceRight((otherwise, first) => ({ kind: 'fork', next: first, otherwise }));
      case 'repeat':
        return repeat(expression, next);
      case 'group': {
        const slot = 2 * expression.number;
        return { kind: 'save', slot, next: link(expression.body, { kind: 'save', slot: slot + 1, next }) };
      }
      case 'keep':
        return { kind: 'save', slot: 0, next };
      case 'atomic':
        return { kind: 'atomic', body: link(expression.body, ACCEPT), next };
      case 'look': {
        const { body, behind, negated } = expression;
        return { kind: 'look', body: link(body, ACCEPT), negated, reachBack: behind ? widthOf(body) : undefined, next };
      }
      case 'reference': {
        const group = typeof expression.group === 'number' ? expression.group : names.indexOf(expression.group) + 1;
        if (group < 1 || group > names.length) refuse('invalid backref number/name');
        return { kind: 'reference', group, ignoreCase: expression.ignoreCase, next };
      }
    }
  }

  const start = link(whole, ACCEPT);
  return { start, names, slots, cost };
}
