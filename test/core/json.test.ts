import fc from 'fast-check';
import { expect, test } from 'vitest';
import { copyJson } from '../../src/core/json.ts';

const partsOf = (value) =>
  typeof value === 'object' && value !== null ? [value, ...Object.values(value).flatMap(partsOf)] : [];

test('a copy has the same JSON, and shares no part', () => {
  const awkward = '{"__proto__":{"a":[{"constructor":{}}]},"toJSON":[null]}';
  fc.assert(
    fc.property(fc.json(), (text) => {
      const value = JSON.parse(text);
      const copy = copyJson(value);
      expect(JSON.stringify(copy)).toBe(JSON.stringify(value));
      expect(partsOf(copy).filter((part) => partsOf(value).includes(part))).toEqual([]);
    }),
    { seed: 1, examples: [[awkward]] },
  );
});
