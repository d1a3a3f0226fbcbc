/** Node fires a longer timer at once. */
const LONGEST_NATIVE = 2 ** 31 - 1;

/** `setTimeout` for any length of time. Returns the way to cancel it. */
export function setLongTimeout(callback: () => void, milliseconds: number): () => void {
  let timer: NodeJS.Timeout;
  const arm = (left: number) => {
    timer = left > LONGEST_NATIVE ? setTimeout(arm, LONGEST_NATIVE, left - LONGEST_NATIVE) : setTimeout(callback, left);
  };
  arm(milliseconds);
  return () => clearTimeout(timer);
}
