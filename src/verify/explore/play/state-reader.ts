import { inspect, types } from 'node:util';

type Collection = Map<unknown, unknown> | Set<unknown>;
type Method = (this: Collection, ...given: unknown[]) => unknown;

/** These give the same whatever the order of the entries. */
const BLIND_TO_ORDER = new Set<PropertyKey>(['constructor', 'get', 'set', 'add', 'has', 'delete', 'clear']);

const listingMethodsOf = (prototype: object) =>
  Reflect.ownKeys(prototype).flatMap((name) => {
    const method: unknown = Reflect.getOwnPropertyDescriptor(prototype, name)!.value;
    return typeof method === 'function' && !BLIND_TO_ORDER.has(name) ? { name, method: method as Method } : [];
  });

const LISTING_METHODS = new Map<unknown, ReturnType<typeof listingMethodsOf>>(
  [Map.prototype, Set.prototype].map((prototype) => [prototype, listingMethodsOf(prototype)]),
);

/** Has no effect on a watch, since it does not use the collection's own methods. */
const entriesOf = (collection: Collection): [unknown, unknown][] => [
  ...(types.isMap(collection) ? Map.prototype.entries.call(collection) : Set.prototype.entries.call(collection)),
];

/** Printing a state, to see whether a repeat has changed it, is not the fakes' own use of the order. */
function unwatchedCopy(this: Collection): Collection {
  return types.isMap(this) ? new Map(entriesOf(this)) : new Set(Set.prototype.values.call(this));
}

const READABLE = new Set<unknown>([Array.prototype, Map.prototype, Set.prototype, Error.prototype, Object.prototype]);

/** Whether the instances of a class hold more than their properties show: private fields, or the runtime's own. */
function hidesFields(prototype: object | null): boolean {
  if (prototype === null || READABLE.has(prototype)) return false;
  const hides = /\[native code\]|\.#/.test(String(prototype.constructor));
  return hides || hidesFields(Reflect.getPrototypeOf(prototype));
}

/** Arrays, errors and watched collections have members of their own that are not enumerable, and hold no state. */
function hidesParts(value: object): boolean {
  if (hidesFields(Reflect.getPrototypeOf(value))) return true;
  const isBuiltIn = Array.isArray(value) || types.isMap(value) || types.isSet(value) || value instanceof Error;
  return !isBuiltIn && Reflect.ownKeys(value).length > Object.keys(value).length;
}

/**
 * Puts the fakes' state into words, so that two states with the same words cannot be told apart by the fakes.
 *
 * The order of a Map or a Set is the order in which runs came to it, and most fakes never look at that. It is left out
 * until a fake or the invariant lists the collection, which this class watches for.
 */
export class StateReader {
  /** The paths of the collections that have been listed. */
  readonly listed = new Set<string>();
  /** Some part of a state could not be read. */
  isOpaque = false;
  private readonly paths = new WeakMap<Collection, Set<string>>();
  private readonly watches = new Map<unknown, PropertyDescriptorMap>();

  constructor() {
    const { listed, paths } = this;
    for (const [prototype, methods] of LISTING_METHODS) {
      const watch: PropertyDescriptorMap = { [inspect.custom]: { value: unwatchedCopy } };
      for (const { name, method } of methods)
        watch[name] = {
          value(this: Collection, ...given: unknown[]) {
            for (const path of paths.get(this)!) listed.add(path);
            return method.apply(this, given);
          },
        };
      this.watches.set(prototype, watch);
    }
  }

  /** Whether all of a state can be read. This puts no watch on it. */
  static canRead(state: unknown): boolean {
    const reader = new StateReader();
    reader.watches.clear();
    reader.read(state);
    return !reader.isOpaque;
  }

  read(value: unknown, path = '', around: object[] = []): string {
    if (typeof value === 'string') return JSON.stringify(value);
    // A function may hold anything in its closure.
    if (typeof value === 'function') this.isOpaque = true;
    if (typeof value !== 'object' || value === null) return inspect(value);
    if (around.includes(value)) return `^${around.indexOf(value)}`;
    if (types.isDate(value)) return `@${value.getTime()}`;
    if (types.isTypedArray(value)) return `<${value.join()}>`;
    this.isOpaque ||= hidesParts(value);
    if (this.isOpaque) return '?';
    const within = [...around, value];
    const part = (inner: unknown, name = '*') => this.read(inner, `${path}/${name}`, within);
    if (Array.isArray(value)) return `[${value.map((item) => part(item)).join()}]`;
    const fields = Object.entries(value).map(([name, field]) => `${JSON.stringify(name)}:${part(field, name)}`);
    if (value instanceof Error) fields.push(part(value.message));
    if (!types.isMap(value) && !types.isSet(value)) return `{${fields.join()}}`;
    const entries = entriesOf(value).map(([key, item]) => (key === item ? part(key) : `${part(key)}=${part(item)}`));
    if (this.watch(value, path) && !this.listed.has(path)) entries.sort();
    return `{${fields.join()}}(${entries.join()})`;
  }

  /** False for a collection that is frozen, or of a class with methods of its own. */
  private watch(collection: Collection, path: string): boolean {
    if (!this.paths.has(collection)) {
      const watch = this.watches.get(Reflect.getPrototypeOf(collection));
      if (!watch || !Object.isExtensible(collection) || Reflect.ownKeys(collection).length > 0) return false;
      this.paths.set(Object.defineProperties(collection, watch), new Set());
    }
    this.paths.get(collection)!.add(path);
    return true;
  }
}
