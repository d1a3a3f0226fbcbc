import { isObject, setMember } from '../../core/json.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { isNumeric } from '../../core/numbers.ts';
import {
  allocateArray,
  allocateCopy,
  allocateElements,
  allocateMembers,
  allocateObject,
  spend,
} from '../runtime/budget.ts';
import { isOpaque, refuseOpaque } from '../opaque.ts';
import { raise } from '../runtime/signals.ts';
import { cannotIndex, index, positionIn, sliceBounds } from './access.ts';
import { OPERATORS, add, assignMembers, copyObject, mergeDeeply } from './arithmetic.ts';
import { childrenOf, isContainer } from './kinds.ts';
import type { JsonContainer } from './kinds.ts';

/** Past this many values, disowning every container is cheaper than searching for the ones that escaped. */
const MAX_RELEASE_SEARCH = 2_000;
const CHILDREN_PER_STEP = 4;

/**
 * A series of changes to one value, in linear time. The first change to a container copies it; the draft then owns
 * the copy and changes it in place. That is sound while nothing else refers to the copy, so a value that may hold
 * parts of the draft must go through `release` before it is stored or bound to a name.
 */
export class Draft {
  private readonly owned = new Set<JsonContainer>();

  release(value: Json): Json {
    if (!isContainer(value)) return value;
    const pending = [value];
    let searched = 0;
    for (let container; this.owned.size > 0 && (container = pending.pop());) {
      if (isOpaque(container)) continue;
      this.owned.delete(container);
      const children = childrenOf(container);
      searched += children.length;
      if (searched > MAX_RELEASE_SEARCH) this.owned.clear();
      else {
        spend(Math.ceil(children.length / CHILDREN_PER_STEP));
        for (const child of children) if (isContainer(child)) pending.push(child);
      }
    }
    return value;
  }

  setPath(root: Json, path: Json[], value: Json): Json {
    const parents = [root];
    for (const key of path) parents.push(index(parents.at(-1) as Json, key));
    return path.reduceRight((child: Json, key, depth) => this.set(parents[depth] as Json, key, child), value);
  }

  /** `left + right`, where `right` has been released. */
  add(left: Json, right: Json): Json {
    if (isObject(left) && isObject(right)) return assignMembers(this.ownObject(left), right);
    if (!Array.isArray(left) || !Array.isArray(right) || right.length > left.length) return add(left, right);
    allocateElements(right.length);
    const array = this.ownArray(left);
    for (const element of right) array.push(element);
    return array;
  }

  /** `left * right`, where `right` has been released. */
  multiply(left: Json, right: Json): Json {
    if (!isObject(left) || !isObject(right)) return OPERATORS['*'](left, right);
    return mergeDeeply(left, right, (object) => this.ownObject(object));
  }

  private ownArray(array: Json[]): Json[] {
    if (this.owned.has(array)) return array;
    allocateCopy(array.length);
    return this.adopt(array.slice());
  }

  private ownObject(object: JsonObject): JsonObject {
    return this.owned.has(object) ? object : this.adopt(copyObject(object));
  }

  private adopt<T extends JsonContainer>(container: T): T {
    allocateObject(0);
    this.owned.add(container);
    return container;
  }

  private set(parent: Json, key: Json, value: Json): Json {
    if (typeof key === 'string' && (parent === null || isObject(parent))) {
      const object = this.ownObject(parent ?? {});
      if (!Object.hasOwn(object, key)) allocateMembers(1);
      setMember(object, key, value);
      return object;
    }
    if (typeof parent === 'string') raise('Cannot update string slices');
    if (parent !== null && !Array.isArray(parent)) cannotIndex(parent, key);
    if (isNumeric(key)) return this.setElement(parent ?? [], Number(key), value);
    if (isObject(key)) return this.setSlice(parent ?? [], key, value);
    return raise('Cannot update field at array index of array');
  }

  private setElement(parent: Json[], key: number, value: Json): Json {
    if (Number.isNaN(key)) raise('Cannot set array element at NaN index');
    const position = positionIn(parent, key);
    if (position < 0) raise('Out of bounds negative array index');
    const added = Math.max(0, position + 1 - parent.length);
    allocateElements(added);
    spend(added);
    const array = this.ownArray(parent);
    while (array.length < position) array.push(null);
    array[position] = value;
    return array;
  }

  private setSlice(parent: Json[], key: JsonObject, value: Json): Json {
    const [from, to] = sliceBounds(key, parent.length);
    refuseOpaque(value);
    if (!Array.isArray(value)) raise('A slice of an array can only be assigned another array');
    allocateArray(parent.length + value.length);
    return parent.slice(0, from).concat(value, parent.slice(to));
  }
}
