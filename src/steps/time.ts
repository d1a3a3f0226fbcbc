import { setLongTimeout } from './long-timeout.ts';

/** Where a host gets the time from. A test has a source of its own. */
export interface Time {
  now(): number;
  /** Never calls at once. Returns the way to cancel it. */
  setTimeout(callback: () => void, milliseconds: number): () => void;
}

export const MACHINE_TIME: Time = { now: () => Date.now(), setTimeout: setLongTimeout };
