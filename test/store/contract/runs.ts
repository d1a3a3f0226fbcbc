import { expect, test } from 'vitest';
import { columns, newRun, NOW, release, row } from './support.ts';

export function runsContract(setUp) {
  test('a new run is stored with its owner and its first row, and its id is then taken', async () => {
    const { one, other, store } = await setUp();
    const { key } = await one.start('a', { run: { definition: 'hash' }, columns: columns({ status: 'running' }) });
    expect(await store.findRun('a')).toEqual({
      ...newRun('a', { definition: 'hash' }),
      ...columns({ status: 'running' }),
      ...{ key, owner: one.owner, wakeAt: null, lastSeq: 0, queues: 0, tags: null },
    });
    const effects = [{ kind: 'command', run: 'a', command: '{}' }];
    expect(await other.write({ run: newRun('a'), row: row(0, '["other"]'), columns: columns(), effects })).toEqual({
      status: 'id-taken',
    });
    expect([await store.journal(key, 0, 9), await store.commands(key, 0)]).toEqual([[row(0)], []]);
    expect([await store.hasRun('a'), await store.hasRun('b'), await store.findRun('b')]).toEqual([
      true,
      false,
      undefined,
    ]);
  });

  test('a process that has not joined can start a run, which is due and has no owner', async () => {
    const { other, store, connect } = await setUp();
    const { key } = await (await connect({ joins: false })).start('a', { release: release(0) });
    expect(await store.findRun('a')).toMatchObject({ owner: null, wakeAt: 0, status: 'pending' });
    expect(await store.dueRuns('order', -1, NOW, 10)).toEqual([{ id: 'a', workflow: 'order' }]);
    expect(await other.apply('claim', { key, lastSeq: 0 })).toBe(1);
  });

  test('the batches of one commit are answered in order, and newer runs get higher keys', async () => {
    const { one, store } = await setUp();
    const first = await one.start('first');
    const starts = Array.from({ length: 40 }, (_, id) => ({
      run: newRun(`${id}`),
      row: row(0, `["${id}"]`),
      columns: columns(),
    }));
    const stale = { run: { ...first, epoch: 7 }, row: row(1) };
    const { batches } = await one.store.commit(one.next([stale, ...starts, { ...starts[0], run: newRun('first') }]));
    expect(batches.map(({ status }) => status)).toEqual(['fenced', ...starts.map(() => 'ok'), 'id-taken']);
    const keys = batches.slice(1, -1).map(({ key }) => key);
    expect([first.key, ...keys]).toEqual([first.key, ...keys].toSorted((a, b) => a - b));
    for (const [id, key] of keys.entries()) expect(await store.journal(key, 0, 0)).toEqual([row(0, `["${id}"]`)]);
  });

  test('text, bytes and fractions of a millisecond come back as they were given', async () => {
    const { one, store } = await setUp();
    const id = 'nul \0, quote \' " \\, $1 ?, é 💳 \uffff';
    const bytes = { seq: 1, entries: Buffer.from([0, 255, 91, 0]), redacted: '[{"t":"begin"}]' };
    const run = await one.start(id, { row: row(0, JSON.stringify(['\0', '\ud800', 'é'])) });
    expect(await store.isEncrypted()).toBe(false);
    await one.write({ run, row: bytes, columns: columns({ errorType: id }), release: release(NOW + 0.5) });
    expect(await store.journal(run.key, 0, 1)).toEqual([row(0, JSON.stringify(['\0', '\ud800', 'é'])), bytes]);
    expect(await store.findRuns([id, 'nul '])).toMatchObject([{ id, errorType: id, wakeAt: NOW + 0.5 }]);
    expect(await store.isEncrypted()).toBe(true);
    expect((await store.journalSizes(run.key, 1, 1))[0]).toBeGreaterThanOrEqual(4);
  });

  test.each([
    ['with its columns', { columns: columns({ status: 'completed' }) }],
    ['with a row alone', {}],
  ])('a write is fenced unless it names the owner and the epoch, %s', async (_, changes) => {
    const { one, other, store } = await setUp();
    const run = await one.start('a');
    const write = {
      run,
      row: row(1),
      effects: [{ kind: 'heartbeat', step: 's', at: NOW, progress: '{}' }],
      ...changes,
    };
    expect(await other.write(write)).toEqual({ status: 'fenced' });
    await one.write({ run, columns: columns(), release: release() });
    expect(await one.write(write)).toEqual({ status: 'fenced' });
    const epoch = await one.apply('claim', { key: run.key, lastSeq: 0 });
    expect(await one.write(write)).toEqual({ status: 'fenced' });
    expect([await store.findRun('a'), await store.heartbeats(run.key)]).toMatchObject([
      { status: 'pending', lastSeq: 0 },
      [],
    ]);
    expect(await one.write({ ...write, run: { ...run, epoch } })).toMatchObject({ status: 'ok' });
  });

  test('one of several claims wins, and none if the journal has grown', async () => {
    const { one, other } = await setUp();
    const run = await one.start('a');
    const { key } = run;
    expect(await other.apply('claim', { key, lastSeq: 0 })).toBe(null);
    await one.write({ run, row: row(1), columns: columns(), release: release(0) });
    expect(await other.apply('claim', { key, lastSeq: 0 })).toBe(null);
    expect(await other.apply('claim', { key, lastSeq: 1, owner: 'an earlier session' })).toBe(null);
    const epochs = await Promise.all([one, other].map((client) => client.apply('claim', { key, lastSeq: 1 })));
    expect(epochs.toSorted()).toEqual([1, null]);
  });

  test.each([
    ['batches alone', []],
    ['batches and effects', [{ kind: 'command', run: 'a', command: '{}' }]],
  ])('a commit of %s can be repeated, even after another process has moved on', async (_, effects) => {
    const { one, other, store } = await setUp();
    const run = await one.start('a');
    const batches = [
      { run, row: row(1), columns: columns(), release: release() },
      { run: newRun('b'), row: row(0), columns: columns() },
    ];
    const commit = one.next(batches, effects);
    const result = await one.store.commit(commit);
    await other.apply('claim', { key: run.key, lastSeq: 1 });
    expect(await one.store.commit(commit)).toEqual(result);
    expect(result.batches.map(({ status }) => status)).toEqual(['ok', 'ok']);
    expect(await store.findRun('a')).toMatchObject({ owner: other.owner, lastSeq: 1 });
    expect(await store.commands(run.key, 0)).toHaveLength(effects.length);
  });

  test('a commit that fails leaves nothing behind, and names the database', async () => {
    const { one, store } = await setUp();
    const run = await one.start('a');
    const batches = [
      { run: newRun('b'), row: row(0), columns: columns() },
      { run, row: row(0) },
    ];
    const failure = one.store.commit(one.next(batches, [{ kind: 'command', run: 'a', command: '{}' }]));
    await expect(failure).rejects.toMatchObject({ code: 'unavailable', message: expect.stringContaining(store.name) });
    expect([await store.hasRun('b'), await store.commands(run.key, 0)]).toEqual([false, []]);
    expect(await one.write({ run, row: row(1) })).toMatchObject({ status: 'ok' });
  });

  test('commands wait in order until they are consumed, and their owner can find them', async () => {
    const { one, other, store } = await setUp();
    const run = await one.start('a');
    for (const command of ['1', Buffer.from('2'), '3']) await other.apply('command', { run: 'a', command });
    await other.apply('command', { run: 'absent', command: '4' });
    const commands = await store.commands(run.key, 0);
    expect(commands).toMatchObject(['1', Buffer.from('2'), '3'].map((stored) => ({ stored, eventId: null })));
    expect((await store.agenda([])).lastCommand).toBe(commands[2].id);
    expect(await store.ownedRunsWithCommands(one.owner, commands[1].id)).toEqual(['a']);
    expect(await store.ownedRunsWithCommands(one.owner, commands[2].id)).toEqual([]);
    await one.write({ run, consumed: [commands[1].id] });
    expect(await store.commands(run.key, commands[0].id)).toEqual([commands[2]]);
  });

  test('a release is due at once if a command still waits, unless it asks otherwise', async () => {
    const { one, other, store } = await setUp();
    const wakeAfter = async (id, batch) => {
      const run = await one.start(id);
      await other.apply('command', { run: id, command: '{}' });
      await one.write({ run, columns: columns(), ...batch(await store.commands(run.key, 0)) });
      return (await store.findRun(id)).wakeAt;
    };
    expect(await wakeAfter('unread', () => ({ release: release(NOW) }))).toBe(0);
    expect(await wakeAfter('read', ([{ id }]) => ({ release: release(NOW), consumed: [id] }))).toBe(NOW);
    expect(await wakeAfter('blocked', () => ({ release: { wakeAt: null, wakesForCommands: false } }))).toBe(null);
    expect(await store.commandedRuns('order', 10)).toEqual([{ id: 'unread', workflow: 'order' }]);
  });

  test('no wake-up is lost when a command races with a release', async () => {
    const { one, other, store } = await setUp();
    for (let id = 0; id < 30; id++) {
      const run = await one.start(`${id}`);
      const race = [
        () => one.write({ run, columns: columns(), release: release() }),
        () => other.apply('command', { run: `${id}`, command: '{}' }),
      ];
      await Promise.all((id % 2 ? race : race.reverse()).map((write) => write()));
    }
    expect(await store.dueRuns('order', -1, 0, 100)).toHaveLength(30);
  });

  test('a run with no owner can be amended, unless its journal has grown', async () => {
    const { one, other, store } = await setUp();
    const run = await one.start('a');
    const amendment = {
      key: run.key,
      lastSeq: 0,
      row: row(1),
      columns: columns({ base: 1 }),
      definition: 'new',
      wakeAt: 5,
    };
    expect(await other.apply('amend', amendment)).toBe(false);
    await one.write({ run, columns: columns({ status: 'faulted' }), release: release() });
    expect([await other.apply('amend', amendment), await other.apply('amend', amendment)]).toEqual([true, false]);
    expect(await store.findRun('a')).toMatchObject({
      status: 'pending',
      base: 1,
      definition: 'new',
      wakeAt: 5,
      owner: null,
      lastSeq: 1,
    });
  });

  test('a step keeps its latest heartbeat', async () => {
    const { one, store } = await setUp();
    const run = await one.start('a');
    for (const at of [1, 2]) await one.applyFor(run, 'heartbeat', { step: 's', at, progress: `${at}` });
    expect(await store.heartbeats(run.key)).toEqual([{ step: 's', at: 2, progress: '2' }]);
    await one.applyFor(run, 'forget-heartbeat', { step: 's' });
    expect(await store.heartbeats(run.key)).toEqual([]);
  });

  test('expired runs are removed by whole families, and their ids stay taken', async () => {
    const { one, store } = await setUp();
    const end = (id, changes) =>
      one.start(id, { columns: columns({ status: 'completed', ...changes }), release: release() });
    const keys = [
      await end('a'),
      await end('b'),
      await end('c', { attention: 1 }),
      await end('d', { updatedAt: NOW + 1 }),
    ].map(({ key }) => key);
    expect(await store.expiredRuns(NOW, { after: 0, limit: 9 })).toMatchObject([{ id: 'a' }, { id: 'b' }]);
    expect(await store.expiredRuns(NOW, { ids: ['b', 'c'] })).toMatchObject([{ id: 'b' }]);
    expect(await one.apply('remove-runs', { families: [[keys[0]], [keys[1], keys[2]], [keys[3]]], endedBy: NOW })).toBe(
      1,
    );
    expect([await store.removedRun('a'), await store.removedRun('b')]).toEqual([
      { status: 'completed', endedAt: NOW },
      undefined,
    ]);
    expect(await store.journal(keys[0], 0, 9)).toEqual([]);
    expect(await one.write({ run: newRun('a'), row: row(0), columns: columns() })).toEqual({ status: 'id-taken' });
  });

  test('a business key has one record of its users, whichever process changes it', async () => {
    const { one, other } = await setUp();
    const ask = (client, user, action) => client.apply('change-key', { change: { name: 'k', user, action, at: NOW } });
    await Promise.all([ask(one, 'a', 'hold'), ask(other, 'b', 'hold')]);
    expect(await ask(one, 'a', 'release')).toMatchObject({ verdict: 'shared', undone: 0 });
    expect(await ask(other, 'b', 'release')).toMatchObject({ verdict: 'granted', undone: 0 });
    expect(await ask(one, 'c', 'join')).toMatchObject({ verdict: 'granted', undone: 1 });
    for (const undone of [5, 3]) await one.apply('renew-key', { name: 'k', undone });
    expect(await ask(one, 'd', 'join')).toMatchObject({ undone: 5 });
  });
}
