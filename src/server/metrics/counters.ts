import { Counter, exponentialBuckets, Histogram, type Registry } from 'prom-client';
import type { StepRequest } from '../../core/host.ts';
import { shortType } from '../../core/problem.ts';
import { taskName } from '../../hosts/run-view.ts';
import { attemptEnded, attemptStarted, runEnded } from '../../steps/reports.ts';
import { bounded } from './labels.ts';

const MOST_ERROR_TYPES = 50;
const MOST_TASKS = 500;
const LATENCY_BUCKETS = [0.005, 0.025, 0.1, 0.5, 1, 2.5, 5, 10, 30, 60, 300];

export const addCounter = (registry: Registry, name: string, help: string, labelNames: string[]): Counter =>
  new Counter({ name: `unwind_${name}_total`, help, labelNames, registers: [registry] });

function addHistogram(registry: Registry, name: string, help: string, buckets: number[]) {
  const histogram = new Histogram({
    name: `unwind_${name}_seconds`,
    help,
    buckets,
    labelNames: ['workflow'],
    registers: [registry],
  });
  return (workflow: string, milliseconds: number | undefined) => {
    if (milliseconds !== undefined) histogram.observe({ workflow }, milliseconds / 1000);
  };
}

/** Counts what this process does. Returns the functions that unsubscribe. */
export function countWork(registry: Registry): (() => void)[] {
  const outcome = ['outcome', 'error_type', 'benign'];
  const runs = addCounter(registry, 'runs_ended', 'Runs that ended', ['workflow', ...outcome]);
  const attempts = addCounter(registry, 'attempts', 'Attempts that ended, of undos too', [
    'workflow',
    'task',
    ...outcome,
  ]);
  const undos = addCounter(registry, 'undo_attempts', 'Attempts of undos that ended', ['workflow', 'task', ...outcome]);
  const retries = addCounter(registry, 'retries', 'Attempts after the first of their step', ['workflow', 'task']);
  const runTook = addHistogram(
    registry,
    'run_duration',
    'From the start of a run to its end',
    exponentialBuckets(0.01, 5, 12),
  );
  const attemptTook = addHistogram(
    registry,
    'attempt_duration',
    'How long attempts took',
    exponentialBuckets(0.005, 4, 9),
  );
  const attemptWaited = addHistogram(
    registry,
    'schedule_to_start',
    'From when an attempt was due until it began',
    LATENCY_BUCKETS,
  );

  const [errorTypes, tasks] = [bounded(MOST_ERROR_TYPES), bounded(MOST_TASKS)];
  const taskOf = ({ task }: StepRequest) => tasks(taskName(task));
  const errorLabels = (error?: { type: string; benign?: true }) => ({
    error_type: errorTypes(shortType(error?.type ?? '')),
    benign: String(error?.benign ?? false),
  });

  return [
    runEnded.subscribe(({ workflow, status, error, took }) => {
      runs.inc({ workflow, outcome: status, ...errorLabels(status === 'faulted' ? error : undefined) });
      runTook(workflow, took);
    }),
    attemptStarted.subscribe(({ workflow, request, attempt, waited }) => {
      if (attempt > 1) retries.inc({ workflow, task: taskOf(request) });
      attemptWaited(workflow, waited);
    }),
    attemptEnded.subscribe(({ workflow, request, failure, took }) => {
      const labels = {
        workflow,
        task: taskOf(request),
        outcome: failure?.how ?? 'succeeded',
        ...errorLabels(failure?.error),
      };
      attempts.inc(labels);
      if (request.undoing) undos.inc(labels);
      attemptTook(workflow, took);
    }),
  ];
}
