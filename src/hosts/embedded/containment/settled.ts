let waiting: (() => void) | undefined;
let current: Promise<void> | undefined;

/**
 * Resolves when no promise has anything left to do, so when every workflow has computed all it can. Call it from a
 * promise's continuation: a tick that is asked for there runs only after the whole queue of continuations.
 */
export function settled(): Promise<void> {
  if (!current) {
    current = new Promise((resolve) => (waiting = resolve));
    process.nextTick(() => {
      current = undefined;
      waiting!();
    });
  }
  return current;
}
