import { Engine } from '../engine/engine.ts';
import { inspectMasked } from '../steps/log-masking.ts';
import { Breakers } from './breakers.ts';
import { Catalog } from './catalog.ts';
import type { Service } from './context.ts';
import type { ServerLog } from './log.ts';
import { Metrics } from './metrics/index.ts';
import { RequestError } from './problems.ts';
import { Stalls } from './stalls.ts';

export interface MonitorSetup {
  /** Where the workflows were loaded from, and the steps that they may call. */
  paths: string[];
  steps: readonly string[];
  encrypts: boolean;
  log: ServerLog;
}

export type Monitors = Pick<Service, 'engine' | 'catalog' | 'breakers' | 'stalls' | 'metrics' | 'report'>;

/** The parts of a service that follow an engine, whoever listens for the requests. */
export function monitor(engine: Engine, { paths, steps, encrypts, log }: MonitorSetup): Monitors & { stop(): void } {
  const { backend, workflows } = Engine.inside(engine);
  const catalog = new Catalog(paths, steps, workflows, log);
  const breakers = new Breakers(backend());
  const stalls = new Stalls(backend(), log);
  const metrics = new Metrics({ engine, catalog, breakers, stalls, encrypts });
  const report = (error: unknown) => {
    log('error', `a request failed: ${inspectMasked(error)}`);
    return new RequestError('internal', 'the server failed, and its log says why');
  };
  return { engine, catalog, breakers, stalls, metrics, report, stop: () => (metrics.stop(), breakers.stop()) };
}
