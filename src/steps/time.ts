/** A host's source of time. Tests supply a virtual one. */
export interface Time {
  now(): number;
  /** Never calls `callback` synchronously. Returns a function that cancels the timer. */
  setTimeout(callback: () => void, milliseconds: number): () => void;
}

export const MACHINE_TIME: Time = { now: () => Date.now(), setTimeout: setLongTimeout };

/** The longest delay of Node's `setTimeout`, which fires at once if given more. */
const LONGEST_NATIVE = 2 ** 31 - 1;

/** `setTimeout` for any length of time. Returns a function that cancels it. */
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
