import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';
import { activeContainer, type ContainerView } from './current.ts';
import { holderOf, intercept } from './replace.ts';

/**
 * Enough for an id or a token. A larger buffer is assumed to be a pool, which a library shares between runs and the
 * application.
 */
const MAX_BYTES = 64;
const LARGEST_POOL = 65_536;

const RANDOM_VALUES = 'unwind:random-values';
const TYPED_ARRAY = Object.getPrototypeOf(Uint8Array.prototype) as object;

/**
 * Blocks the current run, and throws so that a library cannot use the random value. It does nothing outside workflow
 * code.
 */
function refuse(what: string, beforeThrowing?: () => void): void {
  const container = activeContainer();
  if (!container?.hasChange(RANDOM_VALUES)) return;
  const advice = 'use run.uuid() or crypto.randomUUID(), or do this in a step';
  const error = new Error(`${what} would not be the same on replay: ${advice}`);
  container.blame(error);
  beforeThrowing?.();
  throw error;
}

const POOLED = `a value from a pool of over ${MAX_BYTES} random bytes, such as nanoid keeps,`;

/** Pools whose refill `refuse` interrupted. Each reports a length of 0 once, which makes its library refill it. */
const interrupted = new WeakSet<object>();

/**
 * Refuses workflow code the use of a pool. Taking bytes from it cannot be intercepted, but a library first reads its
 * length.
 */
function guardPool(pool: ArrayBufferView | ArrayBuffer): void {
  if (pool.byteLength > LARGEST_POOL || !('length' in pool) || Object.hasOwn(pool, 'length')) return;
  Reflect.defineProperty(pool, 'length', {
    configurable: true,
    get(): unknown {
      refuse(POOLED);
      return interrupted.delete(pool) ? 0 : Reflect.get(TYPED_ARRAY, 'length', pool);
    },
  });
}

/**
 * Overwrites real random bytes with the run's deterministic bytes. A pool keeps its real bytes, since other code shares
 * it.
 */
function refilled(target: ArrayBufferView | ArrayBuffer, offset = 0, size?: number): unknown {
  const unit = (target as Partial<Uint8Array>).BYTES_PER_ELEMENT ?? 1;
  const length = size === undefined ? target.byteLength - offset * unit : size * unit;
  if (length > MAX_BYTES) {
    guardPool(target);
    refuse(POOLED, () => interrupted.add(target));
  } else {
    const { buffer, byteOffset } = ArrayBuffer.isView(target) ? target : new DataView(target);
    const container = activeContainer();
    // This records the change in the history, since on replay this same call may refill a pool that has grown.
    container?.hasChange(RANDOM_VALUES);
    container?.draws.fill(new DataView(buffer, byteOffset + offset * unit, length));
  }
  return target;
}

function refuseCalls(holder: object, names: string[]): void {
  for (const name of names)
    intercept(holder, name, (args, call) => {
      refuse(`the result of crypto's ${name}`);
      return call(args);
    });
}

/** The real function is called first, so that it checks the arguments. */
function redrawResults(holder: object, name: string, redo: (real: never, args: never, by: ContainerView) => unknown) {
  intercept(holder, name, (args, call) => {
    const real = call(args);
    const container = activeContainer();
    if (!container) return real;
    if (typeof args.at(-1) !== 'function') return redo(real as never, args as never, container);
    refuse(`what ${name} gives to a callback`);
    return real;
  });
}

/**
 * Makes `node:crypto` and Web Crypto give deterministic values to workflow code. Other code gets real random values.
 */
export function standInForCrypto(): void {
  const web = crypto.webcrypto;
  for (const holder of [crypto, holderOf(web, 'randomUUID')])
    redrawResults(holder, 'randomUUID', (_, __, { draws }) => draws.uuid());
  redrawResults(crypto, 'randomBytes', (bytes: Uint8Array) => refilled(bytes));
  redrawResults(crypto, 'randomInt', (_, [first, second]: [number, number?], { draws }) =>
    second === undefined ? draws.integer(0, first) : draws.integer(first, second),
  );
  intercept(holderOf(web, 'getRandomValues'), 'getRandomValues', (args, call) =>
    refilled(call(args) as ArrayBufferView),
  );
  intercept(crypto, 'randomFillSync', (args, call) =>
    refilled(call(args) as ArrayBufferView, args[1] as number | undefined, args[2] as number | undefined),
  );
  const generators = ['generateKey', 'generateKeyPair', 'generatePrime'].flatMap((name) => [name, `${name}Sync`]);
  refuseCalls(crypto, ['randomFill', 'randomUUIDv7', ...generators]);
  refuseCalls(holderOf(web.subtle, 'generateKey'), ['generateKey']);
  syncBuiltinESMExports();
}
