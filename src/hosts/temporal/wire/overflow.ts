import { type ApplicationFailure, type Payload, RawValue } from '@temporalio/common';
import { encode } from '@temporalio/common/lib/encoding.js';
import type { Json } from '../../../core/json.ts';
import type { Problem } from '../../../core/problem.ts';
import { type FailureMarks, toFailure } from './failures.ts';
import { payloadConverter } from './payload-converter.ts';
import { encodingOf, excerpt, sizeOf, wrap } from './payloads.ts';

// A workflow cannot refuse what is already in flight, and any of a thousand steps may return 2 MB. So it tells each
// step how much room it has. A larger payload overflows: the codec stores it in blob workflows, and the history has
// only a reference, which the codec follows before the workflow or a client reads the payload.

/** The metadata that asks the codec to store a payload in blob workflows. Its value is the `BlobOwner`. */
export const OVERFLOW = 'unwind-overflow';
/** The encoding of a payload that holds a `BlobReference`. */
const KEPT = 'json/unwind-kept';

/** The execution whose history refers to a blob. The blob workflow ends some time after that execution has closed. */
export interface BlobOwner {
  workflowId: string;
  runId: string;
  taskQueue: string;
}

export interface BlobReference {
  /** The ids of the blobs. */
  keepers: string[];
  /** The blobs' text is the value itself, and not the value's JSON. */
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

/** The payload for `value`, marked to overflow if it does not fit in the room. */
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

/**
 * Only a failure's details are payloads, and so only they can overflow. A failure that is too large has its whole
 * problem there.
 */
export function failureWithin(room: Room, error: Problem, marks: FailureMarks): ApplicationFailure {
  const { more, stack } = marks;
  const keptBytes = sizeOf([error, error.detail, more, stack]);
  if (keptBytes <= room.bytes) return toFailure(error, marks);
  const kept = within({ ...room, bytes: 0 }, { unwind: 1, ...more, whole: error, keptBytes });
  return toFailure(excerpt(error), { ...marks, more: kept as object, stack: stack?.slice(0, STACK_CHARACTERS) });
}

export const isReference = (payload: Payload): boolean => encodingOf(payload) === KEPT;

export const referenceTo = (reference: BlobReference): RawValue =>
  RawValue.fromPayload({ metadata: { encoding: encode(KEPT) }, data: encode(JSON.stringify(reference)) });
