import type { Json } from '../../core/json.ts';
import { spend, used } from './budget.ts';

/** Unwinding the stack takes as long as this many ordinary steps. */
const STEPS_PER_THROW = 40;

/** A jq error on its way to a `catch`. It is not an Error, because programs raise often and stack traces are slow. */
export class Raised {
  readonly value: Json;

  constructor(value: Json) {
    this.value = value;
  }
}

/** A non-local exit from a running stream, to the `catchJump` that has the same `target`. */
export class Jump {
  readonly target: object;

  constructor(target: object) {
    this.target = target;
  }
}

export function signal(thrown: Raised | Jump): never {
  spend(STEPS_PER_THROW);
  // eslint-disable-next-line @typescript-eslint/only-throw-error -- neither leaves the evaluation
  throw thrown;
}

export function raise(value: Json): never {
  signal(new Raised(value));
}

/** Runs `body` until it ends or jumps to `target`. */
export function catchJump(target: object, body: () => void): void {
  const { depth } = used;
  try {
    body();
  } catch (thrown) {
    if (!(thrown instanceof Jump) || thrown.target !== target) throw thrown;
    used.depth = depth;
  }
}

/** Runs `body`, which may call `stop` to abandon the streams it has started. */
export function stoppable(body: (stop: () => never) => void): void {
  const stop = (): never => signal(new Jump(stop));
  catchJump(stop, () => body(stop));
}

/** Returns what `body` returns, or the jq error that it raises. */
export function attempt<T>(body: () => T): T | Raised {
  const { depth } = used;
  try {
    return body();
  } catch (thrown) {
    if (!(thrown instanceof Raised)) throw thrown;
    used.depth = depth;
    return thrown;
  }
}
