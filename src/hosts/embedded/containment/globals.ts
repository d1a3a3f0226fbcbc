import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers';
import type { CoreRun } from '../../../core/run.ts';
import { drawsOf, elapsedIn } from '../../../workflow/draws.ts';
import { watchRaces } from '../../../workflow/races.ts';
import { activeContainer, current } from './current.ts';
import { type AnyFunction, holderOf, intercept, replace } from './replace.ts';

const activeRun = () => activeContainer()?.run;

/** Uses a plain function and not a Proxy, since the application may call these in a tight loop. */
function replaceReading(holder: object, name: string, inWorkflow: (run: CoreRun) => unknown): void {
  replace(
    holder,
    name,
    (real) =>
      function (this: unknown): unknown {
        const run = activeRun();
        return run ? inWorkflow(run) : real.call(this);
      },
  );
}

function standInForDate(real: AnyFunction): AnyFunction {
  const Real = real as unknown as DateConstructor;
  const standIn: AnyFunction = new Proxy(real, {
    apply() {
      const run = activeRun();
      return run ? String(new Real(run.host.now())) : Real();
    },
    construct(_, args: unknown[], target) {
      const run = args.length === 0 && activeRun();
      return Reflect.construct(Real, run ? [run.host.now()] : args, target === standIn ? Real : target) as object;
    },
  });
  // Libraries tell a date by `value.constructor === Date`.
  Reflect.set(Real.prototype, 'constructor', standIn);
  return standIn;
}

function contained(args: unknown[]): unknown[] {
  const { container } = current;
  if (container && typeof args[0] === 'function') args[0] = container.contain(args[0] as AnyFunction);
  return args;
}

/**
 * Gives workflow code deterministic time and random numbers, and catches the errors of its callbacks. Other code is
 * unaffected.
 */
export function standInForGlobals(): void {
  replaceReading(Math, 'random', (run) => drawsOf(run).fraction());
  replaceReading(Date, 'now', (run) => run.host.now());
  replace(globalThis, 'Date', standInForDate);
  replaceReading(holderOf(performance, 'now'), 'now', elapsedIn);
  replaceReading(process, 'uptime', (run) => elapsedIn(run) / 1000);
  replaceReading(process.hrtime, 'bigint', (run) => BigInt(Math.round(elapsedIn(run))) * 1_000_000n);
  for (const name of ['race', 'any'] as const) replace(Promise, name, (real) => watchRaces(name, real, activeRun));

  for (const holder of [globalThis, timers])
    for (const name of ['setTimeout', 'setInterval', 'setImmediate', 'queueMicrotask'])
      intercept(holder, name, (args, call) => call(contained(args)));
  replace(
    process,
    'nextTick',
    (real) =>
      (...args: unknown[]): unknown =>
        real.apply(process, contained(args)),
  );
  syncBuiltinESMExports();
}
