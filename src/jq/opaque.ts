import type { Json } from '../core/json.ts';

/** A program looked into an opaque value. It is no jq error, so `try` does not catch it. */
export class OpaqueInspected extends Error {}

const inspected = (): never => {
  throw new OpaqueInspected();
};

const opaqueValues = new WeakSet<object>();

/** A value that a program may move about but not look into. Turned into JSON by the caller, it is `text` again. */
export function opaque(text: string): Json {
  const value = new Proxy<Record<string, never>>(
    {},
    {
      has: (_, key) => key === 'toJSON' || inspected(),
      get: (_, key) => (key === 'toJSON' ? () => text : inspected()),
      getOwnPropertyDescriptor: inspected,
      ownKeys: inspected,
    },
  );
  opaqueValues.add(value);
  return value;
}

export const isOpaque = (value: Json): boolean =>
  typeof value === 'object' && value !== null && opaqueValues.has(value);

/** For the operations that could answer from a value's kind alone, and so would never touch it. */
export function refuseOpaque(value: Json): void {
  if (isOpaque(value)) inspected();
}
