import { patched } from '@temporalio/workflow';
import type { StepRequest } from '../../../core/host.ts';
import { mapStrings } from '../../../core/json.ts';
import { type Problem, standardProblem } from '../../../core/problem.ts';
import { readSecretReference } from '../../../core/secrets.ts';
import type { RunInfo } from '../../../core/state.ts';
import type { Allowed } from '../wire/overflow.ts';
import { sizeOf, WIRE_LIMIT } from '../wire/payloads.ts';
import type { Envelope, Ours } from '../wire/protocol.ts';
import { type StepRecord, withoutProgress } from '../wire/record.ts';
import { REMOTE_WINDOW } from './activity-options.ts';

const refusal = (detail: string, status = 500) =>
  standardProblem('configuration', detail, { status, retryable: false });

/** A step's second argument, and the size of both. `record` is given if another activity has made attempts. */
export function envelopeFor(
  info: RunInfo,
  { input, ...request }: StepRequest,
  scheduledAt: number,
  record?: StepRecord,
) {
  const { id, workflow, trace } = info;
  const envelope: Ours<Envelope & Allowed> = { unwind: 1, run: { id, workflow, trace }, request, scheduledAt };
  if (info.definition === undefined) envelope.wantsCopy = true;
  if (info.lifecycle) Object.assign(envelope.run, { lifecycle: info.lifecycle, definition: info.definition });
  if (record) envelope.record = { ...record, tries: 0, retryAt: undefined, told: undefined };
  if (envelope.record && sizeOf([input, envelope]) > WIRE_LIMIT) envelope.record = withoutProgress(envelope.record);
  return { envelope, bytes: sizeOf([input, envelope]) };
}

function holdsSecret({ input, secrets }: StepRequest): boolean {
  return !!secrets && mapStrings(input, (text) => (readSecretReference(secrets.tag, text) ? null : text)) !== input;
}

/** Why the step cannot be an activity. */
export function obstacleTo(request: StepRequest, isRemote: boolean, bytes: number): Problem | undefined {
  const { step, policy } = request;
  if (bytes > WIRE_LIMIT) return refusal(`the input and the policy of ${step} are over ${WIRE_LIMIT} bytes`, 413);
  if (!isRemote) return undefined;
  // Old histories refused a key's window too.
  if (policy.retry?.conditions || policy.dependency || (policy.keyWindow !== undefined && !patched(REMOTE_WINDOW)))
    return refusal(`Temporal retries ${step} itself, with no \`when\`, \`exceptWhen\` or \`dependency\``);
  return holdsSecret(request) ? refusal(`${step} is on another task queue, and cannot be given a secret`) : undefined;
}
