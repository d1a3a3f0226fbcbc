import { collectDefaultMetrics, Registry } from 'prom-client';
import { addCounter, countWork } from './counters.ts';
import { addGauges, type Sources } from './gauges.ts';

/** What `/metrics` tells Prometheus. Counters are of this process, and gauges of runs are of the whole store. */
export class Metrics {
  private readonly registry = new Registry();
  private readonly subscriptions = countWork(this.registry);
  private readonly refusals = addCounter(this.registry, 'refused_requests', 'Requests that the API turned down', [
    'reason',
  ]);
  private readonly readGauges;
  readonly contentType = this.registry.contentType;

  constructor(sources: Sources) {
    this.readGauges = addGauges(this.registry, sources);
    // Start the series at 0, since `rate()` misses whatever is counted before the first scrape.
    this.refusals.inc({ reason: 'overloaded' }, 0);
    collectDefaultMetrics({ register: this.registry });
    // These gauges end in `_total`, which promtool allows only for counters.
    for (const kind of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  }

  countRefusal(reason: string): void {
    this.refusals.inc({ reason });
  }

  async scrape(): Promise<string> {
    await this.readGauges();
    return this.registry.metrics();
  }

  stop(): void {
    for (const stop of this.subscriptions) stop();
  }
}
