import { collectDefaultMetrics, Counter, exponentialBuckets, Gauge, Histogram, Registry } from 'prom-client';
import { shortType } from '../core/problem.ts';
import { isFinished, RUN_STATUSES, taskName } from '../hosts/run-view.ts';
import { attemptEnded, attemptStarted, runEnded } from '../steps/reports.ts';
import { causeGroups, LONG_RETRY } from './attention.ts';
import type { Service } from './context.ts';

const MOST_VALUES = { error_type: 50, task: 500, dependency: 100 };
const LONGEST_VALUE = 120;

/** Workflows can compute these from data. The first so many keep their names, and the rest share one. */
function bounded(most: number): (value: string) => string {
  const known = new Set(['']);
  return (given) => {
    const value = given.slice(0, LONGEST_VALUE);
    if (known.size <= most) known.add(value);
    return known.has(value) ? value : '(other)';
  };
}

/** What `/metrics` tells Prometheus. Counters are of this process, and gauges of runs are of the whole store. */
export class Metrics {
  readonly registry = new Registry();
  private readonly errorType = bounded(MOST_VALUES.error_type);
  private readonly task = bounded(MOST_VALUES.task);
  private readonly dependency = bounded(MOST_VALUES.dependency);
  private readonly subscriptions: (() => void)[];
  readonly refusals = this.counter('refused_requests', 'Requests that the API turned down', ['reason']);

  constructor(private readonly sources: Pick<Service, 'engine' | 'catalog' | 'breakers'>) {
    collectDefaultMetrics({ register: this.registry });
    // Their names end as only a counter's should, which promtool refuses.
    for (const kind of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    this.subscriptions = [this.countRuns(), this.countStarts(), this.countAttempts()];
    this.addGauges();
  }

  stop(): void {
    for (const stop of this.subscriptions) stop();
  }

  private counter(name: string, help: string, labelNames: string[]): Counter {
    return new Counter({ name: `unwind_${name}_total`, help, labelNames, registers: [this.registry] });
  }

  private histogram(name: string, help: string, buckets: number[]): Histogram {
    return new Histogram({
      name: `unwind_${name}_seconds`,
      help,
      buckets,
      labelNames: ['workflow'],
      registers: [this.registry],
    });
  }

  private gauge(
    name: string,
    help: string,
    labelNames: string[],
    read: () => Promise<[object, number][]> | [object, number][],
  ): void {
    const collect = async () => {
      // The counters are worth most just when the store cannot be read, so that must not fail the scrape.
      const values = await Promise.resolve(read()).catch(() => []);
      gauge.reset();
      for (const [labels, value] of values) gauge.inc(labels, value);
    };
    const gauge: Gauge = new Gauge({ name: `unwind_${name}`, help, labelNames, registers: [this.registry], collect });
  }

  private errorLabels(error: { type: string; benign?: true } | undefined) {
    return { error_type: this.errorType(shortType(error?.type ?? '')), benign: String(error?.benign ?? false) };
  }

  private countRuns(): () => void {
    const ended = this.counter('runs_ended', 'Runs that ended', ['workflow', 'outcome', 'error_type', 'benign']);
    const duration = this.histogram(
      'run_duration',
      'From the start of a run to its end',
      exponentialBuckets(0.01, 5, 12),
    );
    return runEnded.subscribe(({ workflow, status, error, took }) => {
      ended.inc({ workflow, outcome: status, ...this.errorLabels(status === 'faulted' ? error : undefined) });
      duration.observe({ workflow }, took / 1000);
    });
  }

  private countStarts(): () => void {
    const retries = this.counter('retries', 'Attempts after the first of their step', ['workflow', 'task']);
    const latency = this.histogram(
      'schedule_to_start',
      'From when an attempt was due until it began',
      [0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300],
    );
    return attemptStarted.subscribe(({ workflow, request, attempt, waited }) => {
      if (attempt > 1) retries.inc({ workflow, task: this.task(taskName(request.task)) });
      if (waited !== undefined) latency.observe({ workflow }, waited / 1000);
    });
  }

  private countAttempts(): () => void {
    const labelNames = ['workflow', 'task', 'outcome', 'error_type', 'benign'];
    const attempts = this.counter('attempts', 'Attempts that ended, those of undos included', labelNames);
    const undos = this.counter('undo_attempts', 'Attempts of undos that ended', labelNames);
    const duration = this.histogram('attempt_duration', 'How long attempts took', exponentialBuckets(0.005, 4, 9));
    return attemptEnded.subscribe(({ workflow, request, failure, took }) => {
      const task = this.task(taskName(request.task));
      const labels = { workflow, task, outcome: failure?.how ?? 'succeeded', ...this.errorLabels(failure?.error) };
      attempts.inc(labels);
      if (request.undoing) undos.inc(labels);
      if (took !== undefined) duration.observe({ workflow }, took / 1000);
    });
  }

  private addGauges(): void {
    const { engine, catalog, breakers } = this.sources;
    const unfinished = RUN_STATUSES.filter((status) => !isFinished(status));
    this.gauge('runs', 'Unfinished runs', ['status'], () =>
      Promise.all(unfinished.map(async (status) => [{ status }, await engine.count({ status })])),
    );
    this.gauge(
      'runs_needing_attention',
      'Runs that need an operator, or have long been retrying',
      ['workflow', 'cause'],
      async () =>
        (await causeGroups(engine, LONG_RETRY, Number.MAX_SAFE_INTEGER)).groups.map(({ workflow, kind, count }) => [
          { workflow, cause: kind },
          count,
        ]),
    );
    this.gauge('breaker_open', 'Whether the breaker of a dependency is open', ['dependency'], () =>
      [...breakers.all].map(([name, open]) => [{ dependency: this.dependency(name) }, open ? 1 : 0]),
    );
    this.gauge('workflow_files_not_loaded', 'Changed files that are not in use', [], () => [
      [{}, catalog.problems.size],
    ]);
  }
}
