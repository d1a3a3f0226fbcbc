import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, type Registry } from 'prom-client';
import { isFinished, RUN_STATUSES } from '../../core/status.ts';
import { Engine } from '../../engine/engine.ts';
import { causeGroups, LONG_RETRY } from '../attention.ts';
import type { Service } from '../context.ts';
import { bounded } from './labels.ts';

const MOST_DEPENDENCIES = 100;
const MOST_GROUPS = 100_000;
/** Half of Prometheus's default scrape timeout. */
const STORE_TIMEOUT = 5000;
const UNFINISHED = RUN_STATUSES.filter((status) => !isFinished(status));

export type Sources = Pick<Service, 'engine' | 'catalog' | 'breakers' | 'stalls'> & { encrypts: boolean };

/** Returns a function that refreshes the gauges. */
export function addGauges(registry: Registry, sources: Sources): () => Promise<void> {
  const { engine, catalog, breakers, stalls, encrypts } = sources;
  const add = (name: string, help: string, labelNames: string[] = []) =>
    new Gauge({ name: `unwind_${name}`, help, labelNames, registers: [registry] });
  const runs = add('runs', 'Unfinished runs', ['status']);
  const attention = add('runs_needing_attention', 'Runs that need an operator, or have long been retrying', [
    'workflow',
    'cause',
  ]);
  const stalled = add('runs_stalled', 'Runs that are due, and that no process takes up', ['workflow']);
  const open = add('breaker_open', 'Whether the breaker of a dependency is open', ['dependency']);
  const notLoaded = add('workflow_files_not_loaded', 'Changed files that are not in use');
  const usable = add('store_usable', 'Whether runs can be read and recorded');
  add('data_encrypted', "Whether users' data is encrypted before it is stored").set(Number(encrypts));
  const dependencies = bounded(MOST_DEPENDENCIES);

  const readStore = async () => ({
    counts: await Promise.all(UNFINISHED.map((status) => engine.count({ status }))),
    ...(await causeGroups(engine, LONG_RETRY, MOST_GROUPS)),
    breakers: await breakers.all(),
    isFailing: Engine.inside(engine).backend().isFailing?.(),
  });

  let stored: Awaited<ReturnType<typeof readStore>> | undefined;
  let reading: Promise<void> | undefined;

  return async () => {
    // The counters matter most when the store is down or slow, so that must not fail the scrape.
    reading ??= readStore()
      .catch(() => undefined)
      .then((read) => void ([stored, reading] = [read, undefined]));
    await Promise.race([reading, sleep(STORE_TIMEOUT, undefined, { ref: false })]);
    for (const gauge of [runs, attention, stalled, open]) gauge.reset();
    for (const { workflow, count } of stalls.found) stalled.set({ workflow }, count);
    usable.set(stored && !stored.isFailing ? 1 : 0);
    stored?.counts.forEach((count, index) => runs.set({ status: UNFINISHED[index] }, count));
    for (const { workflow, kind, count } of stored?.groups ?? []) attention.inc({ workflow, cause: kind }, count);
    for (const [name, breaker] of stored?.breakers ?? breakers.used)
      open.inc({ dependency: dependencies(name) }, breaker ? 1 : 0);
    notLoaded.set(catalog.problems.size);
  };
}
