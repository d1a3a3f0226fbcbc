import type { KeyUse } from './host.ts';
import { DEFAULT_KEY_WINDOW, FOR_EVER, ignoresDoubt, type StepPolicy } from './policy.ts';
import { DEFAULT_ATTEMPT_TIMEOUT } from './retry.ts';
import type { Incident, UnknownOutcome } from './state.ts';

// A step in doubt is safe to send again only while its provider remembers the key. A provider may start the
// key's window with a request that it turns away, as with a 429. It could then forget the key between a later charge and
// that charge's retry, so the window counts from the first such request.

export const earliest = (time: number, other = time): number => Math.min(time, other);

/** The time from which the key's window counts, if an attempt may have had its effect. */
export const windowStartOf = ({ unknownSince, turnedAwayAt }: KeyUse): number | undefined =>
  unknownSince === undefined ? undefined : earliest(unknownSince, turnedAwayAt);

/**
 * The time from which a key first sent at `since` must not be sent again. It leaves a margin for the attempt to arrive
 * within the window.
 */
export function keyExpiry(policy: StepPolicy, since: number): number {
  const { keyWindow = DEFAULT_KEY_WINDOW, attemptTimeout, readOnly } = policy;
  if (readOnly || ignoresDoubt(policy) || keyWindow === FOR_EVER) return FOR_EVER;
  return since + keyWindow - Math.min(attemptTimeout ?? DEFAULT_ATTEMPT_TIMEOUT, keyWindow / 100);
}

export const firstSentAt = ({ since, request }: UnknownOutcome): number => earliest(since, request.sentAt);

export function expiryOfDoubt(doubt: UnknownOutcome): number {
  const { policy } = doubt.request;
  return keyExpiry({ ...policy, keyWindow: doubt.keyWindow ?? policy.keyWindow }, firstSentAt(doubt));
}

/** The time from which retrying the incident could repeat its effect. Undefined if it never could. */
export function expiryOfIncident(incident: Incident): number | undefined {
  // A redacted incident has no request, and a step whose undo has run is not sent again.
  const isSent = incident.kind === 'unknown-outcome' && incident.request !== undefined && !incident.undone;
  const expiry = isSent ? expiryOfDoubt(incident) : incident.kind === 'failed-undo' ? incident.keyExpiresAt : undefined;
  return expiry === FOR_EVER ? undefined : expiry;
}
