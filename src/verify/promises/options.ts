import type { Duration } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import type { StepOptions } from '../../core/policy.ts';
import { suggestion } from '../../core/suggest.ts';
import type { EngineOptions } from '../../engine/open.ts';
import { refuseUnknownOptions } from '../../engine/options.ts';
import type { CallOptions } from '../../workflow/types.ts';
import { PROMISES, type StepPromise } from './report.ts';

/** The names of steps are checked when the check starts, and their types by the workflow that calls them. */
type Options<Input> = CallOptions<Record<string, (input: unknown) => unknown>, NoInfer<Input>, unknown>;

interface Sandbox<Input> extends Pick<EngineOptions, 'secrets' | 'log'> {
  /** Makes an input that was never used, such as a new order. Each must have an effect of the same size. */
  input: () => Input | Promise<Input>;
  /** Reads how much of the effect stands for that input: a count of rows, say, or a balance. */
  read: (input: NoInfer<Input>) => number | bigint | Promise<number | bigint>;
  /** The PostgreSQL database of transactional steps. By default the check's runs are kept in memory. */
  db?: EngineOptions['db'];
  /** The longest wait for a reconciler that lags or cannot tell yet. Defaults to 2 s. */
  patience?: Duration;
  ignore?: readonly StepPromise[];
}

/** A step, with `undo` and `reconcile` as a TypeScript workflow gives them to its call. */
export interface StepCheck<Input = unknown>
  extends Sandbox<Input>, Pick<Options<Input>, 'undo'>, Pick<StepOptions, 'reconcile'> {
  /** A module's exports, an instance or a factory. */
  steps: object;
  step: string;
}

/** A task of a workflow file, with the `undo` and `reconcile` that are written there. */
export interface TaskCheck<Input = unknown> extends Sandbox<Input> {
  workflow: string;
  task: string;
  steps?: object;
}

export type Check = StepCheck | TaskCheck;

const SHARED = ['steps', 'input', 'read', 'db', 'secrets', 'log', 'patience', 'ignore'] as const;

export const invalid = (message: string): EngineError => new EngineError('invalid', message);

export function refuseBadOptions(check: Check): void {
  const { workflow, task, step } = Object(check) as Partial<StepCheck & TaskCheck>;
  if (workflow !== undefined || task !== undefined) {
    refuseUnknownOptions('checkStep, given a `task`,', check as TaskCheck, ['workflow', 'task', ...SHARED]);
    if (typeof workflow !== 'string' || typeof task !== 'string')
      throw invalid('`workflow` is the path of a workflow file, and `task` is the name of a call in it');
  } else {
    refuseUnknownOptions('checkStep', check as StepCheck, ['step', 'undo', 'reconcile', ...SHARED]);
    if (typeof step !== 'string') throw invalid('give `steps` and the name of a `step`, or a `workflow` and a `task`');
  }
  const { input, read, ignore = [] } = check;
  if (typeof input !== 'function') throw invalid('`input` is a function that makes a new input each time');
  if (typeof read !== 'function') throw invalid('`read` is a function that says how much of the effect stands');
  if (!Array.isArray(ignore)) throw invalid('`ignore` is a list of promises');
  for (const name of ignore as string[]) {
    if (name === 'effect') throw invalid('`effect` cannot be ignored: without it, every other check passes emptily');
    if (!Object.hasOwn(PROMISES, name))
      throw invalid(`there is no promise ${JSON.stringify(name)}${suggestion(String(name), Object.keys(PROMISES))}`);
  }
}
