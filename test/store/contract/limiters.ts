import { expect, test } from 'vitest';
import { OFFER_LASTS, TURN } from '../../../src/core/shared-limits.ts';
import { DAY, NOW } from './support.ts';

const BREAKER = { failures: 2, cooldown: 1000 };
const failed = (changes) => ({ at: NOW, isHealthy: false, isProbe: false, breaker: BREAKER, ...changes });

function requestOf(limits, { after = 0, wanted = 0, started = 0, outcomes = [], ...usage }) {
  const now = NOW + after;
  return {
    dependency: { name: 'bank', ...limits },
    now,
    usage: { inFlight: 0, starting: 0, isProbing: false, ...usage },
    wanted,
    started: { count: started, at: now },
    outcomes,
  };
}

/** Gives a function that makes a request for a process, and gives how many slots it got. */
const asking = (limits) => async (client, changes) =>
  (await client.apply('request-slots', { request: requestOf(limits, changes) })).granted;
const namesOf = (rows) => rows.map(({ name }) => name).sort();

export function limitersContract(setUp) {
  test('processes share `concurrency`, and slots that come free go to the one below its share', async () => {
    const { one, other } = await setUp();
    const ask = asking({ concurrency: 10 });
    expect(await ask(one, { wanted: 1000 })).toBe(10);
    expect(await ask(other, { wanted: 1000 })).toBe(0);
    expect(await ask(one, { inFlight: 2, wanted: 990 })).toBe(3);
    expect(await ask(other, { wanted: 1000 })).toBe(5);
    expect(await ask(other, { inFlight: 1 })).toBe(0);
    expect(await ask(one, { inFlight: 5, wanted: 987 })).toBe(4);
  });

  test('a single slot changes process after a turn, unless the other does not come for it', async () => {
    const { one, other } = await setUp();
    const ask = asking({ concurrency: 1 });
    expect([await ask(one, { wanted: 99 }), await ask(other, { wanted: 1 })]).toEqual([1, 0]);
    expect(await ask(one, { after: TURN - 1, wanted: 99 })).toBe(1);
    expect(await ask(one, { after: TURN, wanted: 99 })).toBe(0);
    expect(await ask(one, { after: TURN + OFFER_LASTS, wanted: 99 })).toBe(1);
    expect(await ask(other, { after: 2000, wanted: 1 })).toBe(0);
    expect([await ask(one, { after: 2000, wanted: 99 }), await ask(other, { after: 2000, wanted: 1 })]).toEqual([0, 1]);
  });

  test('a rate counts slots from their grant until a window after their start, and not those given back', async () => {
    const { one, other } = await setUp();
    const ask = asking({ rate: { count: 5000, per: 1000 } });
    expect(await ask(one, { wanted: 5000 })).toBe(5000);
    expect(await ask(other, { after: 9000, wanted: 9000 })).toBe(0);
    await ask(one, { after: 9000, started: 4000 });
    expect(await ask(other, { after: 9999, wanted: 9000 })).toBe(1000);
    expect(await ask(other, { after: 10_000, starting: 1000, wanted: 8000 })).toBe(4000);
  });

  test('the state of a high rate stays small', async () => {
    const { one, store } = await setUp();
    const limits = { rate: { count: 100_000, per: 1000 } };
    const requests = Array.from({ length: 300 }, (_, index) => requestOf(limits, { after: 3 * index, started: 1 }));
    await one.store.commit(
      one.next(
        [],
        requests.map((request) => ({ kind: 'request-slots', request })),
      ),
    );
    const [{ state }] = await store.changedLimiters(0);
    expect(state.limiter.starts.length).toBeLessThanOrEqual(101);
    expect(await asking(limits)(one, { after: 999, wanted: 100_000 })).toBe(99_700);
  });

  test('failures in any process open the breaker, which lets one probe through', async () => {
    const { one, other, store } = await setUp();
    const ask = asking({ breaker: BREAKER });
    await ask(one, { outcomes: [failed()] });
    expect(await ask(other, { wanted: 9, outcomes: [failed()] })).toBe(0);
    expect(await store.openBreakers(NOW, 9)).toMatchObject([
      { name: 'bank', state: { limiter: { open: { since: NOW } } } },
    ]);
    expect([await ask(other, { after: 1000, wanted: 9 }), await ask(one, { after: 1000, wanted: 9 })]).toEqual([1, 0]);
    expect(await ask(other, { after: 1000, wanted: 8, outcomes: [failed({ isProbe: true, isHealthy: true })] })).toBe(
      8,
    );
    expect(await store.openBreakers(NOW, 9)).toEqual([]);
  });

  test('a process that is no owner gets no slot, and holds none', async () => {
    const { one, connect } = await setUp();
    const ask = asking({ concurrency: 2 });
    expect(await ask(await connect({ joins: false }), { inFlight: 1, wanted: 1 })).toBe(0);
    expect(await ask(one, { wanted: 9 })).toBe(2);
  });

  test('a repeated commit takes its slots once', async () => {
    const { one, other } = await setUp();
    const limits = { rate: { count: 5, per: DAY } };
    const commit = one.next([], [{ kind: 'request-slots', request: requestOf(limits, { started: 1, wanted: 2 }) }]);
    for (let sent = 0; sent < 2; sent++)
      expect((await one.store.commit(commit)).effects).toMatchObject([{ granted: 2 }]);
    expect(await asking(limits)(other, { wanted: 9 })).toBe(2);
  });

  test.each(['closes', 'dies'])(
    'an owner that %s gives back its slots and its probe, but not its starts',
    async (how) => {
      const { one, other, store, kill } = await setUp();
      const [ask, probe] = [
        asking({ concurrency: 3, rate: { count: 5, per: DAY } }),
        asking({ name: 'mail', breaker: BREAKER }),
      ];
      expect(await ask(one, { wanted: 9 })).toBe(3);
      expect(await probe(one, { after: 1000, wanted: 1, outcomes: [failed(), failed()] })).toBe(1);
      const { lastLimiterChange } = await store.agenda([]);
      await (how === 'closes' ? one.close() : kill(one.owner));
      const changed = () => store.reap().then(() => store.changedLimiters(lastLimiterChange).then(namesOf));
      await expect.poll(changed).toEqual(['bank', 'mail']);
      expect([await ask(other, { wanted: 9 }), await probe(other, { after: 1000, wanted: 9 })]).toEqual([2, 1]);
    },
  );

  test('any name is stored, and rows are removed once they hold nothing back', async () => {
    const { one, store } = await setUp();
    const names = ['\0', '\ud800', Array.from({ length: 5000 }, (_, index) => index).join()];
    const paused = failed({ breaker: undefined, retryAt: NOW + 1000.5 });
    for (const name of names) await asking({ name })(one, { outcomes: [paused] });
    await asking({ name: 'held', concurrency: 1 })(one, { wanted: 1 });
    await asking({ name: 'open', breaker: BREAKER })(one, { outcomes: [failed(), failed()] });
    expect(namesOf(await store.unavailableLimiters(NOW))).toEqual([...names, 'open'].sort());

    await asking({ name: 'later' })(one, { after: 2000 });
    expect(namesOf(await store.changedLimiters(0))).toEqual(['held', 'later', 'open']);
    await asking({ name: 'last' })(one, { after: 2 * DAY });
    expect(namesOf(await store.changedLimiters(0))).toEqual(['held', 'last']);
    expect(await store.agenda([])).toMatchObject({ lastLimiterChange: 7 });
  });
}
