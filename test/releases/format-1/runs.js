// The runs in the kept database. Nothing in this folder changes once its format is released.
import { Failure } from 'unwind';

export const KEYS = `kept:${Buffer.alloc(32, 1).toString('base64')}`;

const SHIPPED = ['reserve', 'charge', 'ship'];
const UNDONE = [...SHIPPED, 'refund', 'release'];
const MANY = 1100;

/**
 * `before` is what a step did before the kill, where it did not succeed. `at` is the status that this left the run in.
 * `calls` are all the calls of the run, before the kill and after it.
 */
const SITUATIONS = {
  ended: { at: 'completed', calls: SHIPPED },
  'in-a-step': { before: { charge: 'hang' }, at: 'running', calls: ['reserve', 'charge', 'charge', 'ship'] },
  retrying: { before: { charge: 'fail' }, at: 'waiting', calls: ['reserve', 'charge', 'charge', 'ship'] },
  sleeping: { input: { waits: 'timer' }, at: 'waiting', calls: SHIPPED },
  suspended: { input: { waits: 'timer' }, at: 'suspended', calls: SHIPPED },
  listening: { input: { waits: 'event' }, at: 'waiting', calls: SHIPPED },
  'in-an-undo': {
    refused: true,
    before: { refund: 'hang' },
    at: 'undoing',
    calls: [...SHIPPED, 'refund', 'refund', 'release'],
  },
  'undo-failed': { refused: true, before: { refund: 'refuse' }, at: 'faulted', calls: [...UNDONE, 'refund'] },
};

const inBothLanguages = Object.entries(SITUATIONS).flatMap(([name, situation]) =>
  ['order', 'coded'].map((workflow) => ({ id: `${workflow}-${name}`, workflow, ...situation })),
);

const PARENT = { id: 'with-a-child', workflow: 'parent', at: 'waiting', calls: SHIPPED };

export const RUNS = [
  ...inBothLanguages,
  PARENT,
  { ...SITUATIONS['in-an-undo'], id: 'encrypted', workflow: 'order', encrypted: true },
  {
    id: 'history-restarted',
    workflow: 'order',
    input: { items: MANY, waits: 'timer' },
    refused: true,
    at: 'waiting',
    calls: [...Array(MANY).fill('reserve'), 'charge', 'ship', 'refund', ...Array(MANY).fill('release')],
  },
];

const ACTS = {
  hang: () => new Promise(() => {}),
  fail: () => Promise.reject(new Failure({ type: 'Busy', status: 429 })),
  refuse: () => Promise.reject(new Failure({ type: 'Refused', status: 422, retryable: false })),
  succeed: () => ({ done: true }),
};

/** Steps that add each call to `calls`. A child's count as its parent's. */
export function stepsFor(calls, { isBeforeKill }) {
  const step =
    (name) =>
    (_, { runId, idempotencyKey }) => {
      const { id, before, refused } = RUNS.find(({ id }) => id === runId) ?? PARENT;
      calls.push({ id, name, key: idempotencyKey });
      return ACTS[(isBeforeKill && before?.[name]) || (name === 'ship' && refused ? 'refuse' : 'succeed')]();
    };
  return Object.fromEntries(UNDONE.map((name) => [name, step(name)]));
}
