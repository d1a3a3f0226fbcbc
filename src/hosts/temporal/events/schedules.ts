import { ScheduleAlreadyRunning, ScheduleNotFoundError } from '@temporalio/client';
import { messageOf } from '../../../core/failure.ts';
import { member, sameJson } from '../../../core/json.ts';
import type { Timing } from '../../../dsl/events/timing.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import { REPEATER } from '../wire/events.ts';
import type { Place } from '../worker/worker.ts';
import { specOf } from './calendar.ts';

const LOOK_EVERY = 1000;

/** Times that the server itself was down for are made up for this long. */
const CATCH_UP_WITHIN = '24h';

async function setTimes({ server, exchange }: Place, name: string, timing: Timing, before: Timing): Promise<void> {
  const { taskQueue } = exchange;
  const scheduleId = `unwind:${taskQueue}:${name}`;
  const spec = specOf(name, timing);
  await server.call(async ({ schedule }) => {
    try {
      if (spec)
        await schedule.create({
          scheduleId,
          spec,
          action: { type: 'startWorkflow', workflowType: name, workflowId: name, taskQueue },
          policies: { overlap: 'ALLOW_ALL', catchupWindow: CATCH_UP_WITHIN },
        });
      else if (before.cron ?? before.every) await schedule.getHandle(scheduleId).delete();
    } catch (error) {
      if (error instanceof ScheduleNotFoundError) return;
      if (!(error instanceof ScheduleAlreadyRunning)) throw error;
      // It stays paused if an operator has paused it.
      if (timing.cron !== before.cron || timing.every !== before.every)
        await schedule.getHandle(scheduleId).update((previous) => ({ ...previous, spec: spec! }));
    }
  });
  if (timing.after !== before.after)
    await exchange.send(REPEATER, name, { workflow: name, after: timing.after ?? null });
}

/** The register is written last, so that what a crash interrupts is done again. */
async function declare(place: Place, workflows: LoadedWorkflow[]): Promise<void> {
  const { register } = place.exchange;
  const { schedules } = await register.read();
  const selectors = [];
  const changed: typeof schedules = {};
  for (const { name, pinned } of workflows) {
    const { timing = {}, trigger } = pinned?.definition.schedule ?? {};
    const before = member(schedules, name) ?? { timing: {}, keys: [] };
    const routes = trigger?.routes ?? [];
    const now = JSON.parse(JSON.stringify({ timing, keys: routes.map(({ key }) => key) })) as typeof before;
    selectors.push(...(pinned?.definition.selectors ?? []), ...routes.map(({ selector }) => selector));
    await setTimes(place, name, timing, before.timing);
    if (!sameJson(now, before)) changed[name] = now;
  }
  await register.addSelectors(selectors);
  await register.update((entries) => ({ schedules: { ...entries.schedules, ...changed } }));
}

/** Tells the task queue of a worker's workflows, now and whenever one is reloaded. Gives the way to stop. */
export async function keepSchedules(place: Place, ask: (call: () => Promise<void>) => Promise<void>) {
  const { workflows, log } = place.setup;
  const declared = new WeakSet<LoadedWorkflow>();
  const declareNew = async () => {
    const added = [...workflows.values()].filter((workflow) => !declared.has(workflow));
    if (added.length > 0) await ask(() => declare(place, added));
    for (const workflow of added) declared.add(workflow);
  };
  await declareNew();

  let isBusy = false;
  let said: string | undefined;
  const complain = (error: unknown) => {
    const message = `the schedules are as they were: ${messageOf(error)}`;
    if (message !== said) log({ at: new Date().toISOString(), level: 'error', message: (said = message) });
  };
  const timer = setInterval(() => {
    if (isBusy) return;
    isBusy = true;
    void declareNew()
      .catch(complain)
      .then(() => (isBusy = false));
  }, LOOK_EVERY);
  return () => clearInterval(timer);
}

/** Records the sink, if this engine says anything of one, and that the workers have other keys than before. */
export async function declareSettings({ setup: { sink, resume, workflows }, exchange: { register } }: Place) {
  const isWorker = resume && workflows.size > 0;
  if (sink === undefined && !isWorker) return;
  await register.read();
  const hasOtherKeys = isWorker && (await register.checkKey().then(Boolean, () => true));
  const change = sink === undefined ? {} : { sink: sink ? { lifecycle: sink.lifecycle } : null };
  await register.update(() => change, hasOtherKeys);
}
