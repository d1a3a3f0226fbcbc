import type { CoreRun } from '../../../core/run.ts';
import type { MessageHandlers } from '../../../workflow/handlers.ts';
import { isWorkflowRejection, UNHANDLED_REJECTION } from '../../../workflow/rejections.ts';
import { activator } from './globals.ts';

// The SDK fails the workflow task for any unhandled rejection. That is right for a bug, but a workflow's own async function
// may pass on a step's failure or a cancel long before it is awaited. So once a run has thrown such an error, every
// promise that settles without a handler gets one here, and only other errors block the run.

const followed = new WeakSet<object>();
let lastRead: object | undefined;

// `await` and `then` read a promise's `constructor`, which shows that the promise has a handler.
Reflect.defineProperty(Promise.prototype, 'constructor', {
  get(this: object) {
    if (lastRead) followed.add(lastRead);
    // eslint-disable-next-line @typescript-eslint/no-this-alias -- it is the promise that was read
    lastRead = this;
    return Promise;
  },
});

// The SDK's promise hook reads `promise.constructor.constructor`. Such a read adds no handler, so it must not count.
Reflect.defineProperty(Promise, 'constructor', {
  get() {
    lastRead = undefined;
    return Function;
  },
});

function handle(run: CoreRun, promise: Promise<unknown>): void {
  const judge = async (reason: unknown) => {
    if (isWorkflowRejection(reason)) return;
    await run.host.until(() => true);
    if (!followed.has(promise) && run.host.changed(UNHANDLED_REJECTION)) await run.host.bug(reason);
  };
  followed.add(promise.then(undefined, judge));
  followed.delete(promise);
}

export function judgeRejections(run: CoreRun): void {
  // The SDK's hook deletes each promise from this map as it settles, and the sandbox has no other way to see that moment.
  const { promiseToStack } = activator().promiseStackStore;
  promiseToStack.delete = (promise) => {
    const isOurs = (run.handlers as MessageHandlers | undefined)?.root.hasThrown;
    if (isOurs && !followed.has(promise) && Object.getPrototypeOf(promise) === Promise.prototype) handle(run, promise);
    return Map.prototype.delete.call(promiseToStack, promise);
  };
}
