import { Failure } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import { LOSSES, lostAttempt } from '../../../hosts/shared/attempt-entries.ts';
import { Attempt, type AttemptResult, type AttemptSetup } from '../../../steps/attempt.ts';
import { VirtualTime } from '../../kit/virtual-time.ts';
import type { Fault } from './facts.ts';
import { getsNoReply, timesOut } from './faults.ts';

/** The virtual milliseconds that a step takes to reply. */
export const REPLY_TIME = 1;

export interface FaultySetup extends Pick<
  AttemptSetup,
  'runId' | 'request' | 'policy' | 'attempts' | 'now' | 'secrets'
> {
  fault: Fault;
  /** What the service answered, for a reply that comes late. */
  output: Json;
  toldToStop: boolean;
}

/**
 * Runs a step that acts out a fault through a real `Attempt`, on a clock of its own. So the timeouts, and all that the
 * result says about the step's effect, are what a host would record.
 */
export async function faultyAttempt(setup: FaultySetup): Promise<{ result: AttemptResult; endsAt: number }> {
  const { fault, output, toldToStop, policy, now } = setup;
  if (fault.kind === 'crash' || fault.kind === 'forgets')
    return { result: lostAttempt(policy, LOSSES.processDied), endsAt: now + (fault.period ?? REPLY_TIME) };
  const time = new VirtualTime(now);
  const fireNextTimeout = () => time.moveTo(time.nextAt);
  const run = () => {
    if (toldToStop) attempt.stop();
    // A silent step gives up when its signal is aborted. A late or hanging step ignores the signal.
    if (getsNoReply(fault) && toldToStop) throw new Failure({ outcomeUnknown: true });
    if (timesOut(fault)) fireNextTimeout();
    if (fault.kind === 'hangs') fireNextTimeout();
    else if (!getsNoReply(fault)) time.moveTo(time.now() + REPLY_TIME);
    if (fault.kind === 'late') return output;
    throw Object.assign(Failure.from(fault.error), { outcomeUnknown: fault.isUnknown ?? fault.reaches === true });
  };
  const request = { ...setup.request, input: null, secrets: undefined };
  const attempt = new Attempt({ ...setup, request, time, run, onHeartbeat() {} });
  // The step stands for one that sends its idempotency key.
  attempt.hasReadKey = true;
  return { result: await attempt.make(), endsAt: time.now() };
}
