/** Where a host gets the time from. A test has a source of its own. */
export interface Time {
  now(): number;
  /** Never calls at once. Returns the way to cancel it. */
  setTimeout(callback: () => void, milliseconds: number): () => void;
}

export const MACHINE_TIME: Time = { now: () => Date.now(), setTimeout: setLongTimeout };

/** Node fires a longer timer at once. */
const LONGEST_NATIVE = 2 ** 31 - 1;

/** `setTimeout` for any length of time. Returns the way to cancel it. */
export function setLongTimeout(callback: () => void, milliseconds: number): () => void {
  if (milliseconds > LONGEST_NATIVE) {
    let cancel = setLongTimeout(
      () => (cancel = setLongTimeout(callback, milliseconds - LONGEST_NATIVE)),
      LONGEST_NATIVE,
    );
    return () => cancel();
  }
  const timer = setTimeout(callback, milliseconds);
  return () => clearTimeout(timer);
}
