import { z } from 'zod';
import { EngineError } from '../../core/engine-error.ts';
import type { FailureOptions } from '../../core/failure.ts';
import type { Ending } from '../../core/state.ts';
import { fields } from '../../dsl/compile/shapes.ts';
import type { WorkflowSource } from '../../engine/load.ts';
import type { StepContext } from '../../steps/context.ts';
import { type Provider, providerShape } from './play/provider.ts';

/** Services with state, made afresh for each schedule. */
export interface Fakes {
  /** By the name of the step, or of the task in a workflow file. */
  steps: Record<string, (input: never, step: StepContext) => unknown>;
  /**
   * All that the services hold. A step that changes it when repeated under its key is not idempotent, and orders of
   * several runs that leave it the same are not told apart.
   */
  state?: unknown;
  /** What must hold when all runs have ended. It gets the ending of each, and returns false or throws if it is broken. */
  invariant?: (...endings: Ending[]) => unknown;
}

/** What the explorer is told about the world. A `--setup` module exports these by name. */
export interface ExploreSetup {
  input?: unknown;
  /** Several inputs, each of which is searched. With `runs`, one for each run. */
  inputs?: unknown[];
  /** What a step may return, by the name of the step or the task. */
  samples?: Record<string, unknown[]>;
  /** The errors of its own that a step may throw. Without them, it may throw any that the workflow names. */
  failures?: Record<string, FailureOptions[]>;
  /** The data that an event may have, by type. */
  events?: Record<string, unknown[]>;
  /** How the provider behind a step behaves, by the name of the step or the task. `*` stands for every step. */
  providers?: Record<string, Provider>;
  fakes?: () => Fakes | Promise<Fakes>;
  /** Findings to leave out, each as `rule`, `task` or `rule:task`. */
  ignore?: string[];
}

export interface Progress {
  schedules: number;
  /** How many faults the current schedules have. */
  faults: number;
  findings: number;
}

export interface ExploreOptions extends ExploreSetup {
  /** The workflow to explore, in a module that exports several. */
  workflow?: string;
  /** The workflows that it starts as children. */
  workflows?: readonly WorkflowSource[];
  /** The exports of the steps module. Only their policies are read, unless `call` names them. */
  steps?: object;
  /** Steps or tasks to call for real. */
  call?: string[];
  /** How many runs (1) are played side by side over the same fakes, one for each of `inputs`. */
  runs?: number;
  /** Every schedule with up to this many faults (2) is searched. */
  faults?: number;
  /** The search stops after this many (50,000), and says how far it came. */
  maxSchedules?: number;
  /** How many random schedules (200) to try beyond the bound. */
  random?: number;
  seed?: number;
  /** A finding's token. Only that schedule is played. */
  replay?: string;
  onProgress?: (progress: Progress) => void;
}

export const DEFAULTS = { runs: 1, faults: 2, maxSchedules: 50_000, random: 200, seed: 1 };

const callable = z.custom((value) => typeof value === 'function', 'expected a function');
const names = z.array(z.string());
const lists = z.record(z.string(), z.array(z.unknown(), 'expected a list of the values that it may have').min(1));

const anything = z.unknown();
const failure = fields({
  type: anything,
  status: anything,
  title: anything,
  detail: anything,
  instance: anything,
  retryable: anything,
  retryAfter: anything,
  benign: anything,
  cause: anything,
  data: anything,
  outcomeUnknown: anything,
  newKey: anything,
} satisfies Record<keyof FailureOptions, z.ZodType>).partial();

const setup = {
  input: z.unknown(),
  inputs: z.array(z.unknown()).min(1),
  samples: lists,
  failures: z.record(z.string(), z.array(z.preprocess((given) => (given instanceof Error ? {} : given), failure))),
  events: lists,
  providers: z.record(z.string(), providerShape),
  fakes: callable,
  ignore: names,
} satisfies Record<keyof ExploreSetup, z.ZodType>;

export const SETUP_NAMES = Object.keys(setup);

const optionsShape = fields({
  ...setup,
  workflow: z.string(),
  workflows: z.array(z.unknown()),
  steps: z.unknown(),
  call: names,
  runs: z.int().min(1),
  faults: z.int().min(0),
  maxSchedules: z.int().min(1),
  random: z.int().min(0),
  seed: z.int(),
  replay: z.string(),
  onProgress: callable,
} satisfies Record<keyof ExploreOptions, z.ZodType>)
  .partial()
  .refine(({ input, inputs }) => input === undefined || !inputs, 'give `input` or `inputs`, not both');

const fakesShape = fields({
  steps: z.record(z.string(), callable),
  state: z.unknown().optional(),
  invariant: callable.optional(),
});

function check(shape: z.ZodType, value: unknown, what: string): void {
  const [issue] = shape.safeParse(value).error?.issues ?? [];
  if (issue) throw new EngineError('invalid', `${issue.path.join('.') || what}: ${issue.message}`);
}

function checkRuns({ runs = 1, fakes, input, inputs = input === undefined ? [] : [input] }: ExploreOptions): void {
  if (runs === 1) return;
  if (!fakes)
    throw new EngineError(
      'invalid',
      `${runs} runs can only meet in services that they share: give the set-up \`fakes\`, with a state and an invariant`,
    );
  if (inputs.length < runs)
    throw new EngineError(
      'invalid',
      `${runs} runs need an input each: give the set-up a list of ${runs} \`inputs\` (it has ${inputs.length || 'none'})`,
    );
}

export function checkOptions(options: ExploreOptions): void {
  check(optionsShape, options, 'the options of explore');
  checkRuns(options);
}

export const checkFakes = (fakes: Fakes): void => check(fakesShape, fakes, 'what fakes() returns');
