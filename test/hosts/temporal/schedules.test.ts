import { aesGcmCodec } from 'unwind';
import { expect, test } from 'vitest';
import { timesAfter } from '../../../src/dsl/events/timing.ts';
import { removedSchedules } from '../contract/removed-schedules.ts';
import { scheduled, started } from '../contract/schedules.ts';
import { eventually, useTemporal } from './support.ts';

const server = useTemporal();

removedSchedules(server.setUp, ({ taskQueue }) =>
  server.client.schedule
    .getHandle(`unwind:${taskQueue}:bill`)
    .describe()
    .then(Boolean, (error) => (/not found|completed/.test(error.message) ? false : Promise.reject(error))),
);

test('a TypeScript workflow has its overlap on the server, knows its time, and starts on events', async () => {
  const { folder, reopen, taskQueue, ...world } = await server.setUp({
    workflows: scheduled('job', "{ cron: '@yearly' }"),
    replies: { work: [{}] },
  });
  const path = folder.write(
    'job.ts',
    `import { workflow } from 'unwind/workflow';
const input = { '~standard': { version: 1, vendor: 'test', validate: (given) => ({ value: { given } }) } };
const schedule = { cron: '@yearly', overlap: 'wait', on: { one: { with: { type: 'paid' } } }, read: 'data' };
export const job = workflow({ schedule, input }, (run, input) => run.steps.work({ ...input, at: run.scheduledAt }));`,
  );
  const engine = await reopen({ workflows: [], paths: [path] });
  const handle = server.client.schedule.getHandle(`unwind:${taskQueue}:job`);
  await eventually(async () => (await handle.describe()).policies.overlap).toBe('BUFFER_ONE');
  await handle.backfill({ start: new Date('2019-12-31'), end: new Date('2020-01-02') });
  await world.called('work');
  await engine.publish({ type: 'paid', data: 7 });
  await world.called('work', 2);
  expect(started(world)).toEqual([
    { given: {}, at: Date.UTC(2020) },
    { given: [7], at: expect.any(Number) },
  ]);
  expect(await engine.run(`${taskQueue}:job-2020-01-01T00:00:00Z`).show()).toMatchObject({
    workflow: 'job',
    scheduledAt: '2020-01-01T00:00:00.000Z',
  });
});

const DAY = 86_400_000;
const timestamp = (time) => ({ seconds: time / 1000 });

test.each(['CRON_TZ=America/New_York 30 1,2,14 * * *', 'CRON_TZ=Europe/Paris 0 * * * 0,1,3'])(
  'the server gives %s the same times through both clock changes as the embedded host',
  async (cron) => {
    const { taskQueue } = await server.setUp({
      workflows: scheduled('job', `{ cron: '${cron}' }`),
      replies: { work: [{}] },
    });
    for (const month of [2, 9]) {
      const from = Date.UTC(new Date().getUTCFullYear() + 1, month, 5, 0, 7);
      const to = from + 35 * DAY;
      const expected = [];
      for (const time of timesAfter({ cron }, from)) if (time > to || !expected.push(time)) break;
      const { startTime } = await server.client.workflowService.listScheduleMatchingTimes({
        namespace: 'default',
        scheduleId: `unwind:${taskQueue}:job`,
        startTime: timestamp(from),
        endTime: timestamp(to),
      });
      expect(startTime.map(({ seconds }) => Number(seconds) * 1000)).toEqual(expected);
    }
  },
);

test('an event under a dropped key does not stall `on`, and no event is used twice when the key is back', async () => {
  const keys = (...ids) => aesGcmCodec(ids.map((id) => `k${id}:${Buffer.alloc(32, id).toString('base64')}`).join());
  const workflows = scheduled('pair', '{ on: { all: [ { with: { type: a } }, { with: { type: b } } ] }, read: data }');
  const world = await server.setUp({ workflows, replies: { work: [{}] }, codec: keys(1) });
  const publish = async (...names) => {
    for (const name of names) await world.engine.publish({ type: name[0], data: name });
  };
  const finish = async (count) => {
    await world.called('work', count);
    for (const { id } of started(world).slice(-1)) await world.engine.run(id).result();
  };
  await publish('a0', 'a1', 'b0');
  await finish(1);
  const query = `TaskQueue = '${world.taskQueue}' AND WorkflowType = 'unwind.on'`;
  await eventually(async () => (await server.client.workflow.count(query)).count).toBe(1);
  const { value: trigger } = await server.client.workflow.list({ query })[Symbol.asyncIterator]().next();
  const pendingTask = async () =>
    (await server.client.workflow.getHandle(trigger.workflowId).describe()).raw.pendingWorkflowTask;

  await world.reopen({ codec: keys(2) });
  await publish('a2');
  // The server keeps the next event out of the history until this attempt has timed out.
  await eventually(() => pendingTask().then((task) => task?.attempt > 1 && !!task.startedTime)).toBe(true);
  await publish('b2');
  await world.logged(/"k1".* The schedule of pair goes on without/);
  await finish(2);

  await world.reopen({ codec: keys(2, 1) });
  await publish('a3', 'b3');
  await finish(3);
  expect(JSON.stringify(world.lines)).toContain(trigger.workflowId);
  await eventually(pendingTask).toBeFalsy();
  await eventually(() => world.engine.count()).toBe(3);
  expect(started(world).map(({ input }) => input.join(' '))).toEqual(['a0 b0', 'a2 b2', 'a3 b3']);
});
