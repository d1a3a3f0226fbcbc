import { explore } from 'unwind/testing';
import { workflow } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { giftCard, lockedBy, RACES, refusal, services } from './races.ts';
import { call, early, fileOf, found, gapsOf } from './support.ts';

const TWO = [{ id: 'a' }, { id: 'b' }];
const together = (saga, options) =>
  explore(typeof saga === 'string' ? saga : { saga }, { runs: 2, inputs: TWO, faults: 0, random: 0, ...options });
const rulesOf = ({ findings }) => findings.map(({ rule }) => rule);

/** Explores, and gives the statuses with which the runs can end. */
async function statusesOf(saga, { fakes, ...options }) {
  const seen = new Set();
  const invariant = (...endings) => void seen.add(endings.map(({ status }) => status).join(' '));
  const report = await together(saga, { ...options, fakes: () => ({ ...fakes(), invariant }) });
  return { report, statuses: [...seen].sort() };
}

describe.each(Object.entries(RACES))('%s', (_, { inputs, fakes, faults, children, ...race }) => {
  const options = { inputs, fakes, faults, workflows: children && [children] };
  const languages = Object.keys(race);

  test.each(languages)('is found in %s, and replays from its token', async (language) => {
    const report = await together(race[language](false), options);
    expect(rulesOf(report)).toEqual(['invariant']);
    const [{ token, story }] = report.findings;
    const again = await together(race[language](false), { ...options, replay: token });
    expect(again.findings).toMatchObject([{ rule: 'invariant', story }]);
  });

  test.each(languages)('once corrected in %s, nothing is found', async (language) => {
    const report = await together(race[language](true), options);
    expect([found(report), report.bound]).toEqual([[], { faults, runs: 2, stopped: false, random: 0, seed: 1 }]);
    expect(report.summary.join(' ')).toMatch(/The invariant was checked after [1-9]/);
  });
});

describe('the story', () => {
  const inputs = [{ cents: 20 }, { cents: 30 }];
  const spend = async ({ steps }, { cents }) => {
    const card = await steps.readCard({}, { readOnly: true });
    await steps.writeCard({ cents: card.cents - cents }, { undo: false });
  };

  test('says which run did what, and what it read and wrote', async () => {
    const [finding] = (await together(workflow(spend), { inputs, fakes: giftCard })).findings;
    expect(finding).toMatchObject({
      message: 'the invariant is broken when the runs have ended as completed and completed',
      token: 'run:2',
    });
    expect(finding.story).toEqual([
      'run 1: the input is {"cents":20}',
      'run 2: the input is {"cents":30}',
      'run 2: readCard returns {"cents":100}',
      'run 1: readCard returns {"cents":100}',
      'run 1: writeCard, sent {"cents":80}, succeeds',
      'run 1: the run completes',
      'run 2: writeCard, sent {"cents":70}, succeeds',
      'run 2: the run completes',
      expect.stringMatching(/^the fakes are left with .*cents: 70/),
    ]);
  });

  test('says who waits for a lock', async () => {
    const locked = workflow({ lock: () => 'card' }, spend);
    const { story } = await together(locked, { inputs, fakes: giftCard, replay: 'run:2' });
    expect(story.filter((line) => line.includes('lock'))).toEqual([
      'run 2: the run takes the lock card',
      'run 1: the run waits for the lock card',
      'run 1: the run takes the lock card',
    ]);
  });
});

describe('a run that waits for a lock', () => {
  const fakes = () => services({}, { effects: { book() {}, pay() {} }, undos: { unbook() {}, refund() {} } });

  test('passes its deadline only by a fault', async () => {
    const file = fileOf([call('book', { readOnly: true })], { ...lockedBy('${ "hall" }'), timeout: { after: 'PT1H' } });
    expect((await statusesOf(file, { fakes })).statuses).toEqual(['completed completed']);
    const { story } = await together(file, { fakes, replay: 'run:2,slow:1.lock' });
    expect(story.filter((line) => line.startsWith('run 1')).slice(1)).toEqual([
      'run 1: the run waits for the lock hall',
      'run 1: lock is held up',
      'run 1: a deadline of 1h passes',
      'run 1: the run faults with timeout (408)',
    ]);
  });

  test('is no finding when the holder waits for an operator', async () => {
    const saga = workflow({ lock: () => 'hall' }, async ({ steps }, order) => {
      await steps.book(order, early('unbook'));
      throw refusal('Full');
    });
    const { findings, story } = await together(saga, { fakes, replay: 'refused:1.unbook' });
    expect(findings).toEqual([]);
    expect(story).toContain('run 2: the run still waits for its lock');
  });
});

test('under a business key, a run that fails leaves the effect to the run that completes', async () => {
  const saga = workflow(async ({ steps }, { id }) => {
    await steps.charge({}, { ...early('refund'), idempotency: { key: 'order-1' } });
    if (id === 'b') throw refusal('Duplicate');
  });
  const options = { fakes: RACES['an order that is sent twice is charged twice'].fakes };
  expect(found(await together(saga, options))).toEqual([]);
  const { story } = await together(saga, { ...options, replay: 'usual' });
  expect(story).toContain('run 2: the effect of charge is left to another run with the same business key');
});

test('a run that polls for another lets it move', async () => {
  const saga = workflow(async (run, { id }) => {
    if (id === 'b') return run.steps.open({}, { undo: false });
    while (!(await run.steps.isOpen({}, { readOnly: true }))) await run.sleep('1s');
  });
  const fakes = () => {
    const door = { isOpen: false };
    return services(door, { reads: { isOpen: () => door.isOpen }, effects: { open: () => void (door.isOpen = true) } });
  };
  const { report, statuses } = await statusesOf(saga, { fakes });
  expect([found(report), gapsOf(report), statuses]).toEqual([[], [], ['completed completed']]);
  expect(report.summary.join(' ')).toContain('let the others move');
});

test('the rules for one run apply to each', async () => {
  const saga = workflow(async ({ steps }, { id }) => {
    await steps.book({});
    if (id === 'b') throw refusal('Full');
  });
  const report = await together(saga, { fakes: () => services({}, { effects: { book() {} } }) });
  expect(found(report)).toEqual(['effect-left book']);
});

describe('a set-up that does not fit', () => {
  const saga = workflow(({ steps }) => steps.readCard({}, { readOnly: true }));

  test.each([
    [{}, '2 runs can only meet in services that they share: give the set-up `fakes`'],
    [{ fakes: giftCard, runs: 3 }, '3 runs need an input each: give the set-up a list of 3 `inputs` (it has 2)'],
    [{ fakes: giftCard, inputs: undefined }, '(it has none)'],
    [{ fakes: giftCard, inputs: undefined, input: {} }, '(it has 1)'],
    [{ fakes: giftCard, runs: 0 }, 'runs: '],
  ])('is refused: %j', (options, message) => expect(together(saga, options)).rejects.toThrow(message));

  test('is told of inputs that no run had', async () => {
    const report = await together(saga, { fakes: giftCard, inputs: [...TWO, { id: 'c' }] });
    expect(gapsOf(report)).toContain('only the first 2 of the 3 inputs were played');
  });
});
