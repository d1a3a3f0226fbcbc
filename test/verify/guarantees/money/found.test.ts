import { expect, test } from 'vitest';
import { scratchFolder } from '../../../support/folder.ts';
import { charge, check, crash, happening, payout, scenario, ship } from './cases.ts';
import { play } from './trial.ts';

// Faults that only the full search came upon, so that the quick one holds them too.

const HOUR = 3_600_000;
const attempt = (body, retryAfter, other = []) => ({ kind: 'try', body, other, retryAfter });
const child = (...body) => ({ kind: 'child', body });
const repair = (changes) => happening('repair', { after: 0, ...changes });
const forgivenOnce = { ...attempt([payout({ fates: ['replyLost', 'dropped'], retries: 0 })]), catchesFirstPass: true };

test.each([
  [
    'a handler has charged, and the body of its try succeeds on a later pass',
    scenario('file', [
      attempt([attempt([charge({ fates: ['declined'] }), check(true)], 13 * HOUR, [charge()]), check(true)], 1000),
    ]),
  ],
  [
    'a redrive comes back with another input to a child that has completed',
    scenario(
      'file',
      [
        charge(),
        attempt([child(), check(true, true, true)], 1000, [
          charge({ fates: ['arrivesLate', 'throttled'], retries: 1 }),
        ]),
      ],
      { redrivesAtLast: true },
    ),
  ],
  [
    'an effect is taken back by hand just after it was resolved as having happened',
    scenario('typescript', [charge({ fates: ['outage'], retries: 1 })], {
      happenings: [crash({ after: 0, pause: 25 * HOUR }), repair({ choice: 5 }), repair({ choice: 5, move: 10 })],
    }),
  ],
  [
    'a step is resolved as failed during an attempt that ignores its signal',
    scenario(
      'typescript',
      [
        charge({ fates: ['served', 'arrivesLate', 'throttled'] }),
        charge({ fates: ['throttled', 'arrivesLate'], via: 'step that ignores its signal', undo: 'void' }),
      ],
      { hasBusinessKey: true, happenings: [repair({ after: 2, choice: 6 }), happening('start', { after: 0 })] },
    ),
  ],
  [
    'a child fails after an operator has given its payout a long output',
    scenario('typescript', [ship(), child(payout({ fates: ['outage'], hasLongOutput: true }), check(true))]),
  ],
  [
    'a child fails after an operator has given an output to a payout in its try',
    scenario('file', [ship(), child(attempt([payout({ fates: ['outage'] })], 1000), check(true))]),
  ],
  [
    'a loop catches the unknown outcome of one payout, and the failure of the next is retried',
    scenario('file', [ship(), { kind: 'loop', body: [forgivenOnce] }], {
      happenings: [repair({ after: 'rest', choice: 2 })],
    }),
  ],
])('the ledger is right when %s', async (_, found) => {
  const stories = [];
  await play(found, scratchFolder(), (story) => stories.push(story));
  expect(stories).toHaveLength(1);
});
