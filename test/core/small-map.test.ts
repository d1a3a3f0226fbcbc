import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SmallMap } from '../../src/core/small-map.ts';

const KEYS = ['', 'a', 'b', {}];
const change = fc.tuple(
  fc.constantFrom('set', 'set', 'delete', 'delete', 'clear'),
  fc.constantFrom(...KEYS),
  fc.constantFrom(undefined, 0, 1),
);

const contentsOf = (map) => ({
  size: map.size,
  keys: [...map.keys()],
  values: [...map.values()],
  entries: [...map.entries()],
  found: KEYS.map((key) => [map.has(key), map.get(key)]),
});

test('a small map holds what a Map would, in the same order', () => {
  const property = fc.property(fc.array(change), (changes) => {
    const [small, plain] = [new SmallMap(), new Map()];
    for (const [method, key, value] of changes) {
      if (method === 'delete') expect(small.delete(key)).toBe(plain.delete(key));
      else for (const map of [small, plain]) map[method](key, value);
      expect(contentsOf(small)).toEqual(contentsOf(plain));
    }
  });
  fc.assert(property, { seed: 1, numRuns: 500 });
});
