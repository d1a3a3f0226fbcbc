import { toMilliseconds } from '../../../core/duration.ts';
import type { StepRequest } from '../../../core/host.ts';
import {
  DEFAULT_KEY_WINDOW,
  FOR_EVER,
  mayLeaveDoubt,
  optionalMilliseconds,
  type StepPolicy,
} from '../../../core/policy.ts';
import { settleOf } from '../../../core/reconcile.ts';
import type { Subject } from '../read/subject.ts';
import type { Provider } from './provider.ts';
import type { SimulatedRun } from './simulated-run.ts';

/** The delay and the lag behind a reconciler that has no `settle`. Any time at all would show the same. */
export const ASSUMED_DELAY = 60_000;

/** What is played of the provider behind an effect. */
export interface Traits {
  /** 0 if no effect lands after its attempt. */
  delay: number;
  window: number;
  /** The set-up gives the window, so it may not be the one that the workflow counts on. */
  isWindowGiven: boolean;
  keepsErrors: boolean;
}

/** What the set-up says of a step's provider. `*` stands for every step. */
export function providerOf({ catalogue, options: { providers } }: Subject, request: StepRequest): Provider {
  if (!providers) return {};
  if (providers['*']) catalogue.used.add('providers.*');
  return { ...providers['*'], ...catalogue.find('providers', providers, request) };
}

/** Whether the run may do anything but unwind when the step fails. If not, a kept error is no different from silence. */
function mayBeHandled(run: SimulatedRun, { task, undoing }: StepRequest): boolean {
  if (undoing) return false;
  const { outline, parent } = run;
  if (parent) return true;
  if (outline.workflow.pinned) return outline.errorsAround(task).length > 0;
  return !outline.tasks.includes(task) || /\bcatch\b|\ballSettled\b/.test(outline.text);
}

export function windowOf({ window }: Provider, policy: StepPolicy): number {
  if (!mayLeaveDoubt(policy) || window === 'forever') return FOR_EVER;
  return optionalMilliseconds(window) ?? policy.keyWindow ?? DEFAULT_KEY_WINDOW;
}

/** The set-up's word counts first. Without it, the provider is taken to be what the workflow says of it. */
export function traitsOf(subject: Subject, run: SimulatedRun, request: StepRequest, policy: StepPolicy): Traits {
  const provider = providerOf(subject, request);
  const window = windowOf(provider, policy);
  const isWindowGiven = provider.window !== undefined;
  if (!mayLeaveDoubt(policy)) return { delay: 0, window, isWindowGiven, keepsErrors: false };
  const delay =
    provider.delay === undefined
      ? (settleOf(request, policy.reconciler) ?? (policy.reconciler ? ASSUMED_DELAY : 0))
      : toMilliseconds(provider.delay);
  // A service that never forgets a key is the user's own database, which rolls a failure back.
  const { keepsErrors = window !== FOR_EVER && (!!policy.reconciler || mayBeHandled(run, request)) } = provider;
  return { delay: request.undoing ? 0 : delay, window, isWindowGiven, keepsErrors };
}
