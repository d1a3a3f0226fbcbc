import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import type { StepContext } from './context.ts';
import { detached } from './detached.ts';
import { inspectMasked, maskInLog } from './log-masking.ts';

const FACTORY = Symbol.for('unwind.steps-factory');

/** What the function of `defineSteps` is given. */
export interface StepsSetup {
  /** Has `close` called once the engine or the command is done with the steps. The last to be given is called first. */
  readonly onClose: (close: () => unknown) => void;
}

/** Steps that are made when an engine opens or a command starts. */
export interface StepsFactory<Steps> {
  readonly makeSteps: (setup: StepsSetup) => Steps | Promise<Steps>;
}

/** The first member gives the parameter `step` of an inline function its type. The second lets an instance through. */
type AnySteps = Record<string, (input: never, step: StepContext) => unknown> | object;

/**
 * Defines steps that need a pool or a client. Give the result as `steps`, or export it as the default of the module for
 * `--steps`. `Run<typeof steps>` has the types of the steps that it makes.
 *
 * ```ts
 * export default defineSteps(async ({ onClose }) => {
 *   const pool = new pg.Pool();
 *   onClose(() => pool.end());
 *   return { markPaid: async (id: string) => void (await pool.query('...', [id])) };
 * });
 * ```
 */
export function defineSteps<Steps extends AnySteps>(
  makeSteps: (setup: StepsSetup) => Steps | Promise<Steps>,
): StepsFactory<Steps> {
  if (typeof makeSteps !== 'function') throw new TypeError('defineSteps takes a function that returns the steps');
  return Object.assign({ makeSteps }, { [FACTORY]: true });
}

const isFactory = (value: unknown): value is StepsFactory<unknown> => FACTORY in Object(value);

/** CommonJS that was compiled from an ES module has its default export one level further down. */
function factoryIn(source: object | undefined): StepsFactory<unknown> | undefined {
  if (Object(source) !== source) return undefined;
  const { default: inner } = source as { default?: { default?: unknown } };
  const found = [source, inner, inner?.default].find(isFactory);
  if (found) return found;
  const [name] = Object.entries(source!).find(([, value]) => isFactory(value)) ?? [];
  if (name === undefined) return undefined;
  throw new EngineError('invalid', `the module's factory of steps is not used: add \`export default ${name}\``);
}

export interface OpenSteps {
  /** A module's exports or an instance. */
  steps: object | undefined;
  /** Closes what a factory opened. It never rejects. */
  close: () => Promise<void>;
}

/** Calls the factory, if `source` is one or exports one. `warn` is told of what could not be closed. */
export async function openSteps(source: object | undefined, warn: (message: string) => void): Promise<OpenSteps> {
  const factory = factoryIn(source);
  const closers: (() => unknown)[] = [];
  async function close(): Promise<void> {
    while (closers.length > 0) {
      try {
        await closers.pop()!();
      } catch (error) {
        warn(`cannot close what the steps opened: ${inspectMasked(error)}`);
      }
    }
  }
  if (!factory) return { steps: source, close };

  const onClose = (closer: () => unknown) => {
    if (typeof closer !== 'function') throw new TypeError('onClose takes a function');
    closers.push(closer);
  };
  try {
    const steps = await detached(() => factory.makeSteps({ onClose }));
    if (typeof steps !== 'object' || steps === null)
      throw new Error(`the function of defineSteps must return an object of steps, and it returned ${typeof steps}`);
    return { steps, close };
  } catch (cause) {
    await close();
    throw new EngineError('invalid', `cannot make the steps: ${maskInLog(messageOf(cause))}`, { cause });
  }
}

/** Opens steps for `use`, which must close them in the end. If it fails, they are closed here. */
export async function withOpenSteps<Result>(
  source: object | undefined,
  warn: (message: string) => void,
  use: (opened: OpenSteps) => Promise<Result>,
): Promise<Result> {
  const opened = await openSteps(source, warn);
  try {
    return await use(opened);
  } catch (error) {
    await opened.close();
    throw error;
  }
}
