import { afterEach, describe, expect, test, vi } from 'vitest';
import { Incidents } from '../../../../src/core/incidents.ts';
import { CoreRun } from '../../../../src/core/run.ts';
import { UndoStack } from '../../../../src/core/undo-stack.ts';
import { StepRegistry } from '../../../../src/steps/registry.ts';
import { scratchFolder } from '../../../support/folder.ts';
import { replace } from '../replace.ts';
import { charge, check, happening, scenario, ship } from './cases.ts';
import { play } from './trial.ts';

// A judge that cannot fail proves nothing. Each case passes on the sound engine, and fails once that is broken.

const forgetWindows = () =>
  replace(StepRegistry, 'policyFor', (real, request) => ({ ...real(request), keyWindow: Number.MAX_SAFE_INTEGER }));

/** In a file the undo reads the output later. In TypeScript its input has been worked out by now. */
const raiseRefunds = () =>
  replace(UndoStack, 'confirm', (real, undo, output, work) =>
    real(undo, { ...output, cents: 1250 }, work && { ...work, input: { ...work.input, cents: 1250 } }),
  );

const CASES = [
  [
    'a charge in doubt is sent after its key is forgotten',
    forgetWindows,
    /line 0 was charged twice|completed without ch1/,
    [charge({ fates: ['outage'] })],
  ],
  [
    'a refund in doubt is sent after its key is forgotten',
    forgetWindows,
    /ch1 was refunded 2 times/,
    [charge({ undoFates: ['outage'] }), check(true)],
  ],
  [
    'a shipment in doubt is sent after its key is forgotten',
    forgetWindows,
    /it was shipped 2 times/,
    [ship({ fates: ['outage'] })],
  ],
  [
    'an undo does not wait for a late effect',
    () => replace(UndoStack, 'prepare', (real, plan, ...rest) => real({ ...plan, settle: undefined }, ...rest)),
    /it failed, and ch1 was not refunded/,
    [charge({ fates: ['arrivesLate'], retries: 0, undo: 'void' })],
  ],
  [
    'an unknown outcome is not shown',
    () => replace(Incidents, 'open', (_, details) => details),
    /it failed, and ch1 was not refunded/,
    [charge({ fates: ['replyLost'], retries: 0 })],
  ],
  [
    'an undo gets another amount than was charged',
    raiseRefunds,
    /ch1 was for 1000, and 1250 was refunded/,
    [charge(), check(true)],
  ],
  [
    'a redrive keeps the key of what was undone',
    () => replace(UndoStack, 'rekey', (real, position, ...rest) => real(`${position}/:run`, ...rest)),
    /it completed with ch1, which was refunded/,
    [charge(), check(true)],
    { redrivesAtLast: true },
  ],
  [
    'runs for one order do not share their key',
    () =>
      replace(CoreRun, 'businessKey', async function (_, { position }) {
        return this.keyAt(position);
      }),
    /line 0 was charged twice/,
    [charge()],
    { hasBusinessKey: true, happenings: [happening('start')] },
  ],
];

afterEach(() => vi.restoreAllMocks());

describe.each(['file', 'typescript'])('as %s', (language) => {
  test.each(CASES)('it is noticed when %s', async (_, sabotage, message, plan, story) => {
    const given = scenario(language, plan, story);
    await play(given, scratchFolder());
    sabotage();
    await expect(play(given, scratchFolder())).rejects.toThrow(message);
  });
});
