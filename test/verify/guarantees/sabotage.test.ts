import { afterEach, expect, test, vi } from 'vitest';
import { CoreRun } from '../../../src/core/run.ts';
import { Execution } from '../../../src/hosts/replay/execution.ts';
import { Clock } from '../../../src/hosts/embedded/running/clock.ts';
import { Journal } from '../../../src/hosts/embedded/running/journal.ts';
import { EmbeddedHost } from '../../../src/hosts/embedded/index.ts';
import { scratchFolder } from '../../support/folder.ts';
import { crashEverywhere } from './crash.ts';
import { replace } from './replace.ts';

// A check that cannot fail proves nothing. Each case breaks the engine in one way, and the search must say so.

const step = (does) => ({ kind: 'step', does, takes: 0, undo: 'success', undoDoes: 'succeed' });
const scenario = (language, changes) => ({
  language,
  plan: [step('succeed'), { kind: 'wait', time: 5000 }, { kind: 'bug' }, step('refuse')],
  ...{ cancelAt: null, eventAt: null, downtime: 2000, diesAgain: null, badDeploy: false, restartsHistory: false },
  ...changes,
});

afterEach(() => vi.restoreAllMocks());

test.each(['file', 'typescript'])('the sound engine passes the plan that the others fail, as %s', async (language) => {
  const onTrial = vi.fn();
  await crashEverywhere(scenario(language, { restartsHistory: true }), scratchFolder(), onTrial);
  expect(onTrial.mock.calls.length).toBeGreaterThan(6);
});

test.each([
  [
    'start returns before the run is stored',
    () => replace(EmbeddedHost, 'start', async (real, ...given) => void real(...given)),
    /the run was lost|there is no run/,
  ],
  [
    'a step starts before its attempt is stored',
    () => replace(Journal, 'after', (_, effect) => void Promise.resolve().then(effect)),
    /was called before its attempt was on disk/,
  ],
  [
    'a key differs on replay',
    () =>
      replace(Journal, 'add', (real, entry) =>
        real(entry.t === 'step' ? { ...entry, keySeed: `${entry.keySeed}~` } : entry),
      ),
    /changed its key/,
    scenario('file'),
  ],
  [
    'the history restarts in the middle of an undo',
    () => replace(CoreRun, 'uninterrupted', (_, work) => work()),
    /was neither undone nor shown/,
    scenario('file', { restartsHistory: true }),
  ],
  [
    'a bug fails the run',
    () =>
      replace(Execution, 'bug', function () {
        this.close({ status: 'faulted', error: { type: 'Bug', status: 500 } }, this.run.state);
        return new Promise(() => {});
      }),
    /a bug blocks the run/,
  ],
  ['timers ring early', () => replace(Clock, 'at', (real, time, ring) => real(time - 1, ring)), /woke 1 ms early/],
])('it is noticed when %s', async (_, sabotage, message, given = scenario('typescript')) => {
  sabotage();
  await expect(crashEverywhere(given, scratchFolder())).rejects.toThrow(message);
});
