import { syncBuiltinESMExports } from 'node:module';
import timers from 'node:timers';
import type { CoreRun } from '../../../core/run.ts';
import { drawsOf, elapsedIn } from '../../../workflow/draws.ts';
import { watchRaces } from '../../../workflow/races.ts';
import { activeContainer, current } from './current.ts';
import { type AnyFunction, intercept, replace } from './replace.ts';

const activeRun = () => activeContainer()?.run;

/** A plain function, since the application may call these in a tight loop. */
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
    construct(_, given: unknown[], target) {
      const run = given.length === 0 && activeRun();
      return Reflect.construct(Real, run ? [run.host.now()] : given, target === standIn ? Real : target) as object;
    },
  });
  // Libraries tell a date by `value.constructor === Date`.
  Reflect.set(Real.prototype, 'constructor', standIn);
  return standIn;
}

function contained(given: unknown[]): unknown[] {
  const { container } = current;
  if (container && typeof given[0] === 'function') given[0] = container.contain(given[0] as AnyFunction);
  return given;
}

/** Gives workflow code the run's own time and random numbers, and contains its callbacks. For other code nothing changes. */
export function standInForGlobals(): void {
  replaceReading(Math, 'random', (run) => drawsOf(run).fraction());
  replaceReading(Date, 'now', (run) => run.host.now());
  replace(globalThis, 'Date', standInForDate);
  replaceReading(Object.getPrototypeOf(performance) as object, 'now', elapsedIn);
  replaceReading(process, 'uptime', (run) => elapsedIn(run) / 1000);
  replaceReading(process.hrtime, 'bigint', (run) => BigInt(Math.round(elapsedIn(run))) * 1_000_000n);
  for (const name of ['race', 'any'] as const) replace(Promise, name, (real) => watchRaces(name, real, activeRun));

  for (const holder of [globalThis, timers])
    for (const name of ['setTimeout', 'setInterval', 'setImmediate', 'queueMicrotask'])
      intercept(holder, name, (given, call) => call(contained(given)));
  replace(
    process,
    'nextTick',
    (real) =>
      (...given: unknown[]): unknown =>
        real.apply(process, contained(given)),
  );
  syncBuiltinESMExports();
}
