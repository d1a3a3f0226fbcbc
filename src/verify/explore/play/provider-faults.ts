import type { StepRequest } from '../../../core/host.ts';
import type { StepPolicy } from '../../../core/policy.ts';
import { keyExpiry } from '../../../core/key-window.ts';
import type { Option } from './choices.ts';
import type { Fault } from './facts.ts';
import { CRASH, optionFor, retriesWithoutLimit, serverError, SILENT } from './faults.ts';
import type { Traits } from './provider-traits.ts';

const delayed = (period: number): Fault => ({
  kind: 'delayed',
  error: SILENT.error,
  isUnknown: true,
  lasts: 'key',
  period,
});

/** `canTellApart`: something would notice whether a 500 came with an effect or without one. */
function keptErrors(request: StepRequest, period: number, canTellApart: boolean): Fault[] {
  const error = serverError(request);
  if (!error) return [];
  const kept: Fault = { kind: 'kept', error, isUnknown: true, lasts: 'key', period };
  return [{ ...kept, reaches: true }, ...(canTellApart ? [{ ...kept, kind: 'void' } as const] : [])];
}

/** The faults that come of how a provider treats requests and keys. Each is offered only where it could matter. */
export function providerFaults(
  request: StepRequest,
  policy: StepPolicy,
  { delay, window, isWindowGiven, keepsErrors }: Traits,
  { toldToStop, hasInvariant }: { toldToStop: boolean; hasInvariant: boolean },
): Option<Fault>[] {
  const faults: Fault[] = [];
  // A step that is retried without limit is still there when its effect lands.
  if (delay > 0 && (toldToStop || !retriesWithoutLimit(policy))) faults.push(delayed(delay));
  if (keepsErrors && !toldToStop) faults.push(...keptErrors(request, window, hasInvariant || !!policy.reconciler));
  if (isWindowGiven && !toldToStop && window < keyExpiry(policy, 0))
    faults.push({ ...CRASH, kind: 'forgets', period: window });
  return faults.map((fault) => optionFor(request, fault));
}
