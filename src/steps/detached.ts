import { AsyncResource } from 'node:async_hooks';

const resource = () => new AsyncResource('Unwind', { requireManualDestroy: true });

// Node has no API for leaving every AsyncLocalStorage, and this module may itself be loaded inside a request. An
// AsyncResource keeps inherited stores under symbols, so deleting all but its ids puts it outside every store.
const ROOT = resource();
for (const key of Object.getOwnPropertySymbols(ROOT))
  if (!key.description?.includes('async_id')) Reflect.deleteProperty(ROOT, key);

/**
 * Calls `work` outside every AsyncLocalStorage. Runs share commits, so the current async context may belong to any
 * request. Each call gets its own AsyncResource, so that an `enterWith` cannot leak into the next call.
 */
export const detached = <Result>(work: () => Result): Result => ROOT.runInAsyncScope(resource).runInAsyncScope(work);

/** `target`, with each of its methods called detached. */
export const withDetachedMethods = <Target extends object>(target: Target): Target =>
  new Proxy(target, {
    get(_, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function') return member;
      return (...given: unknown[]) => detached((): unknown => Reflect.apply(member, target, given));
    },
  });
