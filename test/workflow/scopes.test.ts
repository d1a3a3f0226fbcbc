import { Cancelled, Failure } from 'unwind/workflow';
import { describe, expect, test } from 'vitest';
import { hang, held, permanent } from '../support/steps.ts';
import { go, playCode, startCode, succeedsLate } from './support.ts';

const a = (run) => run.steps.a({}, { undo: 'undoA' });
const b = (run) => run.steps.b({}, { undo: 'undoB' });
const c = (run) => run.steps.c({}, { undo: 'undoC' });

/** Sends `go` once b is in flight, and waits for the end. */
async function goDuringB(body, replies = {}) {
  const world = await startCode(body, { b: [succeedsLate], ...replies });
  await world.called('b');
  await world.send('go');
  return { ...(await world.end()), order: world.order() };
}

describe('promises', () => {
  test('Promise.all runs steps side by side, and across a reopen repeats only the unfinished', async () => {
    const world = await startCode(
      (run) => Promise.all([a(run).then((got) => (run.log.info('a is in'), got)), b(run)]),
      {
        a: [1],
        b: [hang, 2],
      },
    );
    await Promise.all([world.called('b'), world.logged(/a is in/)]);
    await world.reopen();
    expect([(await world.end()).output, world.order()]).toEqual([
      [1, 2],
      ['a', 'b', 'b'],
    ]);
  });

  test('a failure in Promise.all stops the other steps, and waits for them before undoing', async () => {
    const failing = (run) => go(run).then(() => Promise.reject(permanent()));
    const { status, order } = await goDuringB(async (run) => {
      await a(run);
      await Promise.all([b(run).then(() => c(run)), failing(run)]);
    });
    expect([status, order]).toEqual(['faulted', ['a', 'b', 'undoB', 'undoA']]);
  });

  test('the loser of Promise.race is stopped and undone if it is still running when the function returns', async () => {
    const { status, order } = await goDuringB(async (run) => {
      await a(run);
      await Promise.race([b(run), go(run), run.sleep('1d')]);
    });
    expect([status, order]).toEqual(['completed', ['a', 'b', 'undoB']]);
  });

  test('a loser that finishes before the function returns stands', async () => {
    const { order } = await playCode(async (run) => {
      await Promise.race([a(run), b(run)]);
      await run.sleep('1m');
    });
    expect(order()).toEqual(['a', 'b']);
  });

  test('Promise.any whose steps all fail is a failure, and not a bug', async () => {
    const { status, error } = await playCode((run) => Promise.any([a(run), b(run)]), {
      a: [permanent()],
      b: [permanent('Last')],
    });
    expect([status, error.type]).toEqual(['faulted', 'Last']);
  });

  test('a failure that nobody awaits ends nothing', async () => {
    const { status } = await playCode((run) => (void a(run), run.sleep('1m')), { a: [permanent()] });
    expect(status).toBe('completed');
  });
});

describe('scope', () => {
  test('undoes its own steps before its failure is caught, and reports the undos that failed', async () => {
    const { output, order, needsAttention } = await playCode(
      async (run) => {
        await a(run);
        const error = await run.scope(async (run) => [await b(run), await c(run)]).catch((thrown) => thrown);
        await run.steps.d();
        return [error.type, error.undoErrors[0].type];
      },
      { c: [permanent()], undoB: [permanent('Stuck')] },
    );
    expect([output, order(), needsAttention]).toEqual([['Refused', 'Stuck'], ['a', 'b', 'c', 'undoB', 'd'], true]);
  });

  test('passes its undos outward when it succeeds', async () => {
    const { order } = await playCode(async (run) => [await a(run), await run.scope(b), await c(run)], {
      c: [permanent()],
    });
    expect(order()).toEqual(['a', 'b', 'c', 'undoB', 'undoA']);
  });

  test('leaves alone what ran beside it', async () => {
    const { order } = await playCode((run) =>
      Promise.allSettled([
        run.sleep('1s').then(() => b(run)),
        run.scope(async (run) => [await a(run), await go(run)], { timeout: '1h' }),
      ]),
    );
    expect(order()).toEqual(['a', 'b', 'undoA']);
  });

  test('times out even while it waits on a promise that is not its own', async () => {
    const { output, order } = await playCode((run) =>
      run
        .scope((run) => a(run).then(() => new Promise(() => {})), { timeout: '3d' })
        .catch((error) => Failure.find(error, 'timeout').detail),
    );
    expect([output, order()]).toEqual(['not finished within 3d', ['a', 'undoA']]);
  });

  test('can be cancelled by the workflow', async () => {
    const { output, order } = await goDuringB(async (run) => {
      const scope = run.scope(async (run) => [await a(run), await b(run)]);
      await go(run);
      scope.cancel();
      return scope.catch((error) => error instanceof Cancelled);
    });
    expect([output, order]).toEqual([true, ['a', 'b', 'undoB', 'undoA']]);
  });

  test('that is left running is undone whole', async () => {
    const { status, order } = await goDuringB((run) =>
      Promise.race([run.scope(async (run) => [await a(run), await b(run)]), go(run)]),
    );
    expect([status, order]).toEqual(['completed', ['a', 'b', 'undoB', 'undoA']]);
  });

  test('carries on undoing after a reopen', async () => {
    const world = await startCode(
      (run) => run.scope(async (run) => [await a(run), await b(run), await c(run)]).catch(() => run.steps.d()),
      { c: [permanent()], undoA: [hang, null] },
    );
    await world.called('undoA');
    await world.reopen();
    expect([(await world.end()).status, world.order().slice(3)]).toEqual([
      'completed',
      ['undoB', 'undoA', 'undoA', 'd'],
    ]);
  });
});

describe('race', () => {
  test('stops and undoes the losers before it returns', async () => {
    const { output, order } = await goDuringB(
      async (run) => {
        const winner = await run.race(
          async (run) => [await a(run), await b(run)],
          async (run) => (await go(run), c(run)),
        );
        return [winner, await run.steps.d()];
      },
      { c: ['C'] },
    );
    expect([output, order]).toEqual([
      ['C', null],
      ['a', 'b', 'c', 'undoB', 'undoA', 'd'],
    ]);
  });

  test('is not won by a failure', async () => {
    const { output } = await playCode((run) => run.race(a, (run) => run.sleep('1h').then(() => 'slow')), {
      a: [permanent()],
    });
    expect(output).toBe('slow');
  });

  test('that all branches lose is undone before its failure is caught', async () => {
    const { order } = await playCode(
      (run) =>
        run
          .race(
            (run) => a(run).then(() => c(run)),
            (run) => run.sleep('1m').then(() => c(run)),
          )
          .catch(() => run.steps.d()),
      { c: [permanent()] },
    );
    expect(order()).toEqual(['a', 'c', 'c', 'undoA', 'd']);
  });
});

describe('a cancel', () => {
  const waiting = {
    'in a timer': (run) => run.sleep('1d'),
    'for a signal': go,
    'for a condition': (run) => run.until(() => false),
    'in a race in a scope': (run) => run.scope((run) => run.race(go, (run) => run.sleep('1d')), { timeout: '2d' }),
    'in Promise.any': (run) => Promise.any([go(run), run.sleep('1d')]),
    'on its own promise': (run) => new Promise((resolve) => run.onSignal('go', resolve)),
    'in code that swallows it': (run) => go(run).catch(() => 'fine'),
    'in code that wraps it': (run) => go(run).catch((cause) => Promise.reject(new Failure({ cause }))),
    async 'in a loop that catches everything'(run) {
      for (;;) await run.sleep('1d').catch(() => {});
    },
  };

  test.each(Object.keys(waiting))('ends a run that waits %s, after a reopen too', async (name) => {
    const world = await startCode(async (run) => {
      await a(run);
      run.log.info('now waiting');
      return waiting[name](run);
    });
    await world.logged(/now waiting/);
    await world.reopen();
    await world.run().cancel();
    expect([(await world.end()).status, world.order()]).toEqual(['cancelled', ['a', 'undoA']]);
  });

  const mailsAfterScope = async (run) => {
    try {
      await run.scope(async (run) => [await a(run), run.log.info('now waiting'), await go(run)]);
    } finally {
      await run.shielded((run) => run.steps.d());
    }
  };

  test('has a scope undone before it throws, and reports an undo that fails there', async () => {
    const world = await startCode(mailsAfterScope, { undoA: [permanent('Frozen')] });
    await world.logged(/now waiting/);
    await world.run().cancel();
    expect(await world.end()).toMatchObject({ status: 'cancelled', error: { undoErrors: [{ type: 'Frozen' }] } });
    expect(world.order()).toEqual(['a', 'undoA', 'd']);
  });

  test('of an outer scope spares an inner one whose point of no return succeeds all the same', async () => {
    const { order } = await goDuringB(async (run) => {
      const outer = run.scope(async (run) => {
        await run.scope(async (inner) => {
          await a(inner);
          void run.steps.b({}, { commit: true });
          await inner.sleep('1d');
        });
      });
      await go(run);
      outer.cancel();
      await outer.catch(() => {});
    });
    expect(order).toEqual(['a', 'b']);
  });

  test('does not reach a shielded scope, whether that starts before it or after', async () => {
    const slow = held();
    const world = await startCode(
      async (run) => {
        await a(run);
        try {
          await run.shielded(async ({ steps }) => [await steps.b(), await steps.b()]);
          await c(run);
        } finally {
          await run.shielded(async (run) => [await run.sleep(1), await run.steps.d()]);
        }
      },
      { b: [(_, step) => slow().then(() => step.signal.throwIfAborted())] },
    );
    await world.called('b');
    await world.run().cancel();
    slow.release();
    expect([(await world.end()).status, world.order()]).toEqual(['cancelled', ['a', 'b', 'b', 'd', 'undoA']]);
  });
});

test('a shielded scope that is left running is waited for, and stands', async () => {
  const { status, order } = await playCode(
    (run) => void run.shielded(async (run) => [await run.sleep('1h'), await a(run)]),
  );
  expect([status, order()]).toEqual(['completed', ['a']]);
});

test('a workflow can pass on a spread of its `run`', async () => {
  const helper = async ({ sleep, steps }) => (await sleep('1s'), steps.work());
  const { output } = await playCode((run) => helper({ ...run }), { work: ['done'] });
  expect(output).toBe('done');
});
