import { isObject, member } from '../../core/json.ts';
import type { Json } from '../../core/json.ts';
import { isSameAcrossForms } from '../../core/numbers.ts';
import { refuseOpaque } from '../opaque.ts';
import { spend } from '../runtime/budget.ts';
import { raise } from '../runtime/signals.ts';
import { rejectPair } from './describe.ts';
import { MAX_VALUE_DEPTH, isContainer, keysOf, kindOf } from './kinds.ts';
import { searchText } from './text.ts';

/** Yields the pairs that it needs checked, so that deep values need no native recursion. */
type Check = Generator<[whole: Json, part: Json], boolean, boolean>;

const STEPS_PER_CHECK = 3;

function containsScalar(whole: Json, part: Json): boolean {
  refuseOpaque(whole);
  refuseOpaque(part);
  if (typeof whole !== 'string' || typeof part !== 'string') return whole === part || isSameAcrossForms(whole, part);
  return part === '' || searchText(whole, part, () => true);
}

function* check(whole: Json, part: Json): Check {
  if (isObject(whole) && isObject(part)) {
    for (const key of keysOf(part)) {
      const candidate = member(whole, key);
      if (candidate === undefined || !(yield [candidate, part[key] as Json])) return false;
    }
    return true;
  }
  if (!Array.isArray(whole) || !Array.isArray(part)) return containsScalar(whole, part);
  for (const wanted of part) {
    let found = false;
    for (let position = 0; !found && position < whole.length; position++) {
      const candidate = whole[position] as Json;
      spend(1);
      found = isContainer(wanted) ? yield [candidate, wanted] : containsScalar(candidate, wanted);
    }
    if (!found) return false;
  }
  return true;
}

export function contains(whole: Json, part: Json): boolean {
  // To jq, true and false are different kinds.
  if (kindOf(whole) !== kindOf(part) || (typeof whole === 'boolean' && whole !== part)) {
    rejectPair(whole, part, 'cannot have their containment checked');
  }
  const open = [check(whole, part)];
  let answer = false;
  for (let top; (top = open.at(-1));) {
    if (open.length > MAX_VALUE_DEPTH + 1) raise('Containment check too deep');
    spend(STEPS_PER_CHECK);
    const next = top.next(answer);
    if (next.done) {
      answer = next.value;
      open.pop();
    } else open.push(check(...next.value));
  }
  return answer;
}
