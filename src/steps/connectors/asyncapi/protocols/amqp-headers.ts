import { isObject, type Json, type JsonObject, mapBigInts } from '../../../../core/json.ts';
import { isBeyondSafeInteger } from '../../../../core/numbers.ts';
import { misconfigured } from '../../http/input.ts';

/** amqplib writes a BigInt only when it is told the type. */
export const toFieldTable = (headers: JsonObject): JsonObject =>
  mapBigInts(headers, (value, path) => {
    if (BigInt.asIntN(64, value) === value) return { '!': 'long', value };
    throw misconfigured(`the header ${path.join('.')} does not fit in 64 bits: give it as text`);
  }) as JsonObject;

/**
 * amqplib has rounded a long integer before it gives it. The header then holds that error in place of a wrong number:
 * anyone may publish such a message, so it must not end the subscription.
 */
export function fromFieldTable(value: unknown): Json {
  if (typeof value === 'number' && (isBeyondSafeInteger(value) || !Number.isFinite(value)))
    return { dropped: 'this number cannot be read exactly from an AMQP header: send it as text' };
  if (Buffer.isBuffer(value)) return value.toJSON();
  if (Array.isArray(value)) return value.map(fromFieldTable);
  if (!isObject(value)) return value as Json;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, fromFieldTable(item)]));
}
