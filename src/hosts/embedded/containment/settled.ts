let waiting: (() => void) | undefined;
let current: Promise<void> | undefined;

/**
 * Resolves when the microtask queue is empty, so when every workflow has computed all that it can. Call it from a
 * microtask: a `nextTick` that is queued there runs only after all other microtasks.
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
