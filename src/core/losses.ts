// Values that JSON would silently drop or change. They are recognised by their `toString` tags, since `instanceof`
// fails across the border of Temporal's sandbox.

export interface JsonLoss {
  /** Such as "a Set". */
  kind: string;
  advice: string;
}

const LOSSES: [tag: RegExp, kind: string, advice: string][] = [
  [/^Promise$/, 'a promise', 'await it'],
  [/^Set$/, 'a Set', 'pass an array'],
  [/^Map$/, 'a Map', 'pass an object'],
  [/^(?:\w+Array|\w*ArrayBuffer|DataView|Blob|File)$/, 'binary data', 'pass it as text, in base64 say'],
  [/^(?:Error|DOMException)$/, 'an Error', 'throw it, or pass its message'],
  [/^RegExp$/, 'a RegExp', 'pass its source'],
  [/Iterator$|Generator$/, 'an iterator', 'pass an array'],
  [/^(?:Number|String|Boolean|BigInt)$/, 'a boxed value', 'pass the value itself'],
];

export const tagOf = (value: unknown): string => Object.prototype.toString.call(value).slice('[object '.length, -1);

export function lossOfScalar(value: unknown): JsonLoss {
  if (typeof value === 'function') return { kind: 'a function', advice: 'call it, or leave it out' };
  if (typeof value === 'symbol') return { kind: 'a symbol', advice: 'pass text' };
  if (Number.isNaN(value)) return { kind: 'NaN', advice: 'pass a number, or null' };
  return { kind: 'a number that is infinite or too large', advice: 'pass it as text' };
}

/** A class that has methods or getters and no fields of its own keeps its data where JSON does not look. */
function hidesItsData(object: object, prototype: object): boolean {
  if (Object.keys(object).length > 0 || Object.getPrototypeOf(prototype) === null) return false;
  return tagOf(object) !== 'Object' || Reflect.ownKeys(prototype).length > 1;
}

/** The loss for an object that is not an array, if any. An object with `toJSON` loses nothing. */
export function lossOfObject(object: object): JsonLoss | undefined {
  const prototype = Object.getPrototypeOf(object) as { constructor?: { name?: string } } | null;
  if (prototype === Object.prototype || prototype === null) return undefined;
  const tag = tagOf(object);
  if (tag === 'Date' && Number.isNaN(Number(object)))
    return { kind: 'an invalid Date', advice: 'pass a valid one, or null' };
  const { toJSON, then } = object as { toJSON?: unknown; then?: unknown };
  // The exception is a Buffer, whose `toJSON` gives an object that is never read back as bytes.
  if (typeof toJSON === 'function' && tag !== 'Uint8Array') return undefined;
  const [, kind, advice] = LOSSES.find(([tags]) => tags.test(typeof then === 'function' ? 'Promise' : tag)) ?? [];
  if (kind && advice) return { kind, advice };
  if (!hidesItsData(object, prototype)) return undefined;
  return {
    kind: `an instance of ${prototype.constructor?.name || tag}`,
    advice: 'it has no fields, so pass its data as a plain object',
  };
}
