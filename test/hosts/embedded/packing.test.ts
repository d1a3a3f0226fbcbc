import { expect, test } from 'vitest';
import { pack, unpack } from '../../../src/hosts/embedded/storage/packing.ts';

const PLAIN = [
  { t: 'begin', at: 1 },
  { t: 'note', note: { kind: 'task', name: 'pay', task: '/do/0/pay' } },
  { t: 'step', id: '/pay', task: '/do/0/pay', step: 'charge', input: null, keySeed: 'seed', undo: undefined },
  { t: 'attempt', id: '/pay', at: 2, limit: undefined },
  { t: 'attempt', id: '/pay', at: 2, limit: 3 },
  { t: 'outcome', id: '/pay', at: 3, outcome: { status: 'succeeded', output: [0, 1] } },
];
const stored = (entry) => JSON.parse(JSON.stringify(pack(entry)));

test.each(PLAIN)('a plain $t is stored as a list, and loses no member that is added to it', (entry) => {
  expect(stored(entry)).toBeInstanceOf(Array);
  const inner = ['note', 'outcome'].filter((name) => name in entry);
  const wider = inner.map((name) => ({ ...entry, [name]: { ...entry[name], keptUntil: 0 } }));
  for (const one of [entry, { ...entry, copy: true }, ...wider]) expect(unpack(stored(one))).toEqual(one);
});
