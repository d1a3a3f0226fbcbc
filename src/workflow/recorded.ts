import type { Json } from '../core/json.ts';

type Unchanged = null | boolean | number | string | Unchanged[] | { [key: string]: Unchanged };

/** A value as it comes back from JSON: a Date is a string, and a BigInt within ±(2^53 − 1) is a number. */
export type Recorded<Value> = Value extends Unchanged
  ? Value
  : Value extends bigint
    ? number | bigint
    : Json[] extends Value
      ? Value extends Json
        ? Value
        : Json
      : Value extends { toJSON(): infer Plain }
        ? Plain
        : Value extends object
          ? { [Name in keyof Value]: Recorded<Value[Name]> }
          : Value;

/** A whole result or message as it comes back from JSON, where nothing is null. */
export type Whole<Value> = Value extends void ? null : Recorded<Value>;
