import type { InjectedSinks } from '@temporalio/worker';
import { stringifyRecord } from '../../../core/json-text.ts';
import type { Ending } from '../../../core/state.ts';
import { runEnded } from '../../../steps/reports.ts';
import type { HostSetup } from '../../backend.ts';
import { describeBug } from '../../journal/bugs.ts';
import { RunLog } from '../../journal/run-log.ts';
import { errorLike } from '../client/bugs.ts';
import type { WorkerSinks } from '../wire/protocol.ts';

const MOST_REMEMBERED = 10_000;

/** Logs and counts what workflows report. `blocked` remembers each run's bug, so a retried task logs it once. */
export const sinksOf = (
  setup: HostSetup,
  blocked: Map<string, string>,
  onScheduled: WorkerSinks['scheduled'] = () => {},
): InjectedSinks<{ unwind: WorkerSinks }> => ({
  unwind: {
    log: { fn: (_, run, entries) => new RunLog(setup, run).write(entries) },
    ended: {
      fn(_, run, report) {
        const { status, error } = report;
        blocked.delete(run);
        new RunLog(setup, { id: run, workflow: report.workflow }).write([
          { t: 'close', at: Date.now(), ending: { status, error } as Ending },
        ]);
        if (runEnded.hasSubscribers) runEnded.publish(report);
      },
    },
    scheduled: { callDuringReplay: true, fn: (_, activityId, digest) => onScheduled(activityId, digest) },
    blocked: {
      callDuringReplay: true,
      fn({ workflowId, workflowType: workflow }, thrown) {
        const bug = 'problem' in thrown ? { error: thrown.problem } : describeBug(errorLike(thrown));
        const reported = stringifyRecord(bug.error);
        if (blocked.get(workflowId) === reported) return;
        blocked.set(workflowId, reported);
        if (blocked.size > MOST_REMEMBERED) blocked.delete(blocked.keys().next().value!);
        new RunLog(setup, { id: workflowId, workflow }).write([{ t: 'blocked', at: Date.now(), ...bug }]);
      },
    },
  },
});
