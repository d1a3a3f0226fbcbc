import { patched } from '@temporalio/workflow';
import { isObject } from '../../../core/json.ts';
import { tagOf } from '../../../core/losses.ts';
import { isBeyondSafeInteger, readNumber } from '../../../core/numbers.ts';

/**
 * Data from another client or worker, with a BigInt for every long whole number. The payload converter leaves some as
 * doubles, since it cannot tell them from those in a history of version 0.1. In such a history all are doubles.
 */
export function withWholeNumbers(value: unknown, isExact = () => patched('unwind:exact-payloads')): unknown {
  if (typeof value === 'bigint') return isExact() ? value : Number(value);
  if (typeof value === 'number') return isBeyondSafeInteger(value) && isExact() ? readNumber(String(value)) : value;
  if (Array.isArray(value)) return value.map((item) => withWholeNumbers(item, isExact));
  if (!isObject(value) || tagOf(value) !== 'Object') return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, withWholeNumbers(item, isExact)]));
}
