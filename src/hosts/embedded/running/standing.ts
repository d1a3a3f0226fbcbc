import { type Problem, shortType } from '../../../core/problem.ts';
import type { CoreRun } from '../../../core/run.ts';
import type { Ending, Incident } from '../../../core/state.ts';
import { causeOf } from '../../causes.ts';
import type { RunStatus } from '../../run-view.ts';
import type { Driver } from '../drivers/driver.ts';
import { StepDriver } from '../drivers/step.ts';
import type { Standing } from '../storage/runs.ts';

interface Situation {
  run: CoreRun;
  ending: Ending | undefined;
  bug: Problem | undefined;
  suspended: boolean;
  isBusy: boolean;
  drivers: Iterable<Driver>;
}

/** The step or try body that has been failing for longest. Benign failures are expected, and do not count. */
function longestFailing({
  drivers,
  run,
}: Situation): { since: number; task: string; error: Pick<Problem, 'type'> } | undefined {
  let found;
  const { retrying } = run.state;
  if (retrying) for (const body of Object.values(retrying)) if (body.since < (found?.since ?? Infinity)) found = body;
  for (const driver of drivers) {
    if (!(driver instanceof StepDriver)) continue;
    const { lastError: error, firstStartedAt: since = 0, failures } = driver.operation.attempts;
    if (error && failures > 0 && !error.benign && since < (found?.since ?? Infinity))
      found = { since, task: driver.operation.request.task, error };
  }
  return found;
}

function statusOf({ run, ending, suspended, isBusy }: Situation, isBlocked: boolean): RunStatus {
  if (ending) return ending.status;
  if (isBlocked) return 'blocked';
  if (suspended) return 'suspended';
  if (run.undoing > 0 || run.state.failing) return 'undoing';
  return isBusy ? 'running' : 'waiting';
}

const isShown = ({ quiet }: Incident) => !quiet;
const holdsUp = ({ holds }: Incident) => holds;

/** What lists show of a run. */
export function standingOf(situation: Situation): Standing {
  const { run, ending, bug } = situation;
  const incidents = run.state.incidents.filter(isShown);
  const blocker = bug ?? incidents.find(holdsUp)?.error;
  const failing = longestFailing(situation);
  const error =
    (ending?.status === 'faulted' ? ending.error : undefined) ?? blocker ?? failing?.error ?? incidents[0]?.error;
  const isRepairing = ending && !run.isResumable;
  return {
    status: statusOf(situation, blocker !== undefined),
    errorType: error ? shortType(error.type) : null,
    // An undo that a repair has set going is all that stands between an ended run and an effect left in place.
    attention: bug || incidents.length > 0 || isRepairing ? 1 : 0,
    retryingSince: failing?.since ?? null,
    cause: causeOf({ bug, incidents, failing, isRepairing }) ?? null,
  };
}
