import { promiseHooks } from 'node:v8';
import { type ContainerView, current } from './current.ts';

// Tracks which workflow's code is running, by tagging each promise with the container that created it. An
// AsyncLocalStorage would do the same, but on Node 20 it permanently slows every promise in the process. These hooks
// are installed only while a workflow is handling an input.

const EXTENSION = 60_000;

/** The latest promise that was chained to a parent. It is cleared as soon as any promise settles or continues. */
let latest: Promise<unknown> | undefined;
let latestParent: Promise<unknown> | undefined;
let trackers = 0;
let extension: NodeJS.Timeout | undefined;
let stopHooks: (() => void) | undefined;

/** Its constructor returns the given object, so a subclass defines its fields on that object. */
class Identity {
  constructor(object: object) {
    return object;
  }
}

/** Adds private fields to a promise. Other code cannot see them, and they cost far less than a WeakMap. */
class PromiseTag extends Identity {
  readonly #owner: ContainerView;
  #handlers = 0;

  constructor(promise: object, owner: ContainerView) {
    super(promise);
    this.#owner = owner;
  }

  static ownerOf(promise: object): ContainerView | undefined {
    return #owner in promise ? promise.#owner : undefined;
  }

  static addHandlers(promise: object, count: number): number {
    return #handlers in promise ? (promise.#handlers += count) : 0;
  }
}

const HOOKS = {
  init(promise: Promise<unknown>, parent: Promise<unknown> | undefined) {
    if (parent) {
      PromiseTag.addHandlers(parent, 1);
      latest = promise;
      latestParent = parent;
    }
    const owner = current.container;
    if (!owner) return;
    new PromiseTag(promise, owner);
    owner.add(promise);
  },
  // To await a plain value, V8 wraps it in a promise whose parent is the async function's own promise. That adds no
  // handler.
  settled(promise: Promise<unknown>) {
    if (promise === latest) PromiseTag.addHandlers(latestParent!, -1);
    latest = undefined;
  },
  before(promise: Promise<unknown>) {
    latest = undefined;
    current.container = PromiseTag.ownerOf(promise);
  },
  after() {
    current.container = undefined;
  },
};

/** Tracks promises until `stopTracking` has been called as many times as this. */
export function startTracking(): void {
  if (trackers++ === 0) stopHooks = promiseHooks.createHook(HOOKS) as () => void;
}

export function stopTracking(): void {
  if (--trackers > 0) return;
  stopHooks!();
  latest = latestParent = undefined;
}

/**
 * Tracks promises for another minute. A blocked workflow may have started real I/O, and its code resumes when that
 * ends.
 */
export function extendTracking(): void {
  if (extension) return void extension.refresh();
  startTracking();
  extension = setTimeout(() => {
    extension = undefined;
    stopTracking();
  }, EXTENSION).unref();
}

/** How many times a workflow's promise has been awaited, or had `then` called on it. */
export const handlerCountOf = (promise: Promise<unknown>): number => PromiseTag.addHandlers(promise, 0);

/** Runs `work` as the code of `owner`, which then also owns the promises that `work` creates. */
export function runAs<Result>(owner: ContainerView | undefined, work: () => Result): Result {
  const outer = current.container;
  current.container = owner;
  try {
    return work();
  } finally {
    current.container = outer;
  }
}
