// Detects that workflow code waits for a promise. `await`, `then` and `Promise.all` each begin by reading the promise's
// `constructor`, so a getter there sees them all, and adds no microtask.

const watchers = new WeakMap<object, () => void>();
let isPaused = false;
let isHostReading = () => false;

const WATCHED = Object.create(Promise.prototype, {
  constructor: {
    get(this: object) {
      if (!isPaused && !isHostReading()) watchers.get(this)?.();
      return Promise;
    },
  },
}) as object;

/** Calls `onAwaited` whenever the promise is awaited or given a handler from now on. */
export function watchAwaits(promise: Promise<unknown>, onAwaited: () => void): void {
  if (Object.getPrototypeOf(promise) === Promise.prototype) Reflect.setPrototypeOf(promise, WATCHED);
  watchers.set(promise, onAwaited);
}

/** Runs `work` without reporting the promises that it awaits. */
export function withoutWatching<Result>(work: () => Result): Result {
  const wasPaused = isPaused;
  isPaused = true;
  try {
    return work();
  } finally {
    isPaused = wasPaused;
  }
}

/** For a host that reads the `constructor` of promises itself. Reads are not reported while `when` returns true. */
export function ignoreHostReads(when: () => boolean): void {
  isHostReading = when;
}
