import { type ApplicationFailure, RawValue } from '@temporalio/common';
import { encode } from '@temporalio/common/lib/encoding.js';
import type { Json } from '../../../core/json.ts';
import type { Problem } from '../../../core/problem.ts';
import { type FailureMarks, toFailure } from './failures.ts';
import { payloadConverter } from './payload-converter.ts';
import { excerpt, sizeOf, wrap } from './payloads.ts';

// A workflow cannot refuse what is already in flight, and any of a thousand steps may bring 2 MB. So it tells each how
// much room it has. A larger payload overflows: the codec puts it with keepers, and the history has only a reference,
// which the codec follows again before the workflow or a client reads it.

/** The metadata that asks the codec to keep a payload. Its value is the `BlobOwner`. */
export const OVERFLOW = 'unwind-overflow';
/** The encoding of a payload that holds a `BlobReference`. */
export const KEPT = 'json/unwind-kept';

/** The execution whose history refers to a keeper, which ends some time after it has closed. */
export interface BlobOwner {
  workflowId: string;
  runId: string;
  taskQueue: string;
}

export interface BlobReference {
  keepers: string[];
  /** Their text is the value itself, and not the value's JSON. */
  isText?: boolean;
}

/** How many bytes a payload may take in its owner's history or mutable state. */
export interface Room {
  bytes: number;
  owner: BlobOwner;
}

/** Set in a result or a failure that has overflowed. A replay has to read those bytes too. */
export interface Overflowed {
  keptBytes?: number;
}

/** The bytes that a step's activity or a child may take of its workflow's. */
export interface Allowance {
  /** In the history, for its result or its failure. */
  result: number;
  /** In the mutable state, for the details of its heartbeats. */
  record: number;
}

/** In an `Envelope`, or in a child's `ResumeState`. A workflow of an earlier release gives none, and sets no bounds. */
export interface Allowed {
  allowance?: Allowance;
}

const STACK_CHARACTERS = 500;

/** What to hand the SDK in place of `value`. */
export function within({ bytes, owner }: Room, value: unknown): unknown {
  const payload = payloadConverter.toPayload(value);
  if ((payload.data?.length ?? 0) <= bytes) return RawValue.fromPayload(payload);
  const metadata = { ...payload.metadata, [OVERFLOW]: encode(JSON.stringify(owner)) };
  return RawValue.fromPayload({ metadata, data: payload.data });
}

export function resultWithin(room: Room, output: Json, extra?: object): unknown {
  const payload = payloadConverter.toPayload(wrap(output, extra));
  const keptBytes = payload.data!.length;
  return keptBytes <= room.bytes ? RawValue.fromPayload(payload) : within(room, wrap(output, { ...extra, keptBytes }));
}

/** Only a failure's details are payloads, so one that is too large has its whole problem there. */
export function failureWithin(room: Room, error: Problem, steering: FailureMarks): ApplicationFailure {
  const { more, stack } = steering;
  const keptBytes = sizeOf([error, error.detail, more, stack]);
  if (keptBytes <= room.bytes) return toFailure(error, steering);
  const kept = within({ ...room, bytes: 0 }, { unwind: 1, ...more, whole: error, keptBytes });
  return toFailure(excerpt(error), { ...steering, more: kept as object, stack: stack?.slice(0, STACK_CHARACTERS) });
}

export const referenceTo = (reference: BlobReference): RawValue =>
  RawValue.fromPayload({ metadata: { encoding: encode(KEPT) }, data: encode(JSON.stringify(reference)) });
