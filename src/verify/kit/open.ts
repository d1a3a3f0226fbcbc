import { type Duration, toMilliseconds } from '../../core/duration.ts';
import { EngineError } from '../../core/engine-error.ts';
import { isObject, type Json } from '../../core/json.ts';
import { nearest, suggestion } from '../../core/suggest.ts';
import { loadWorkflows, type WorkflowSource } from '../../engine/load.ts';
import type { Logger } from '../../engine/logger.ts';
import { guarded, warnTo } from '../../engine/open.ts';
import { refuseUnknownOptions } from '../../engine/options.ts';
import type { LoadedWorkflow } from '../../hosts/backend.ts';
import type { LogLine } from '../../hosts/run-view.ts';
import { withOpenSteps } from '../../steps/factory.ts';
import { stepsIn } from '../../steps/members.ts';
import { openDatabase } from '../../store/sqlite/database.ts';
import { type Replies, Script } from './script.ts';
import { type ProcessSetup, SimulatedProcess } from './simulated-process.ts';
import { Simulation } from './simulation.ts';
import { TestEngine } from './test-engine.ts';

export interface TestEngineOptions {
  /** Files or folders, of YAML, JSON or TypeScript, or the exports of a module of workflows. */
  workflows: readonly WorkflowSource[];
  /** A module's exports, an instance or a factory. A step that has replies is not called, but keeps its default policy. */
  steps?: object;
  replies?: Replies;
  /** By name. The environment is not read. */
  secrets?: Record<string, string>;
  /** Where the clock starts. Defaults to the present. */
  now?: Date | string | number;
  /** The real time that a function in `steps` or `replies` may take, while the clock waits for it. Defaults to 4 s. */
  patience?: Duration;
  /** Gets every step, retry and undo. By default nothing is logged. */
  log?: Logger | ((line: LogLine) => void);
}

const OPTIONS: (keyof TestEngineOptions)[] = ['workflows', 'steps', 'replies', 'secrets', 'now', 'patience', 'log'];

const keysIn = (value: Json): string[] =>
  Array.isArray(value)
    ? value.flatMap(keysIn)
    : isObject(value)
      ? Object.entries(value).flatMap(([key, item]) => [
          key,
          ...(key === 'call' && typeof item === 'string' ? [item] : keysIn(item)),
        ])
      : [];

/** A misspelt name would let the real step run. Only a file shows all that it may call. */
function refuseStrayReplies(names: string[], workflows: LoadedWorkflow[], steps: object = {}): void {
  if (workflows.some(({ pinned }) => !pinned)) return;
  const known = [
    ...stepsIn(steps).keys(),
    ...workflows.flatMap(({ pinned }) => keysIn(pinned!.definition.settings.pinned)),
    ...workflows.flatMap(({ pinned }) => [...pinned!.definition.steps]),
  ];
  const stray = names.find((name) => !known.includes(name));
  if (stray === undefined) return;
  const meant = nearest(stray, known);
  throw new EngineError(
    'invalid',
    `\`replies\` has ${JSON.stringify(stray)}, which is no task or step${meant ? suggestion(stray, [meant]) : ''}`,
  );
}

async function prepareProcess(options: TestEngineOptions): Promise<ProcessSetup> {
  const { workflows: sources, steps, replies = {}, secrets = {}, patience = '4s', log = () => {} } = options;
  const values = new Map(Object.entries(secrets));
  const { workflows } = await loadWorkflows(sources, undefined, { secrets: (name) => values.get(name) });
  const script = new Script(replies);
  refuseStrayReplies(script.names, workflows, steps);
  return {
    workflows: new Map(workflows.map((workflow) => [workflow.name, workflow])),
    steps,
    script,
    secrets: (name) => values.get(name),
    log: guarded(log),
    patience: toMilliseconds(patience),
  };
}

/**
 * Opens the real engine in memory, under virtual time. It makes no HTTP or OpenAPI call, and keeps no process alive.
 *
 * ```ts
 * const engine = await openTestEngine({ workflows: ['review.yaml'], replies: { holdFunds: { holdId: 'h-1' } } });
 * const run = await engine.start('review', payment);
 * await engine.advance('3d');
 * ```
 */
export async function openTestEngine(options: TestEngineOptions): Promise<TestEngine> {
  refuseUnknownOptions('openTestEngine', options ?? {}, OPTIONS);
  if (!Array.isArray(options?.workflows))
    throw new EngineError('invalid', '`workflows` is a list of files and folders');
  const now = new Date(options.now ?? Date.now()).getTime();
  if (!(now >= 0)) throw new EngineError('invalid', '`now` is a date from 1970 on, such as 2030-01-31T09:00:00Z');
  return withOpenSteps(options.steps, warnTo(options.log), async ({ steps, close }) => {
    const setup = await prepareProcess({ ...options, steps });
    const db = await openDatabase(':memory:', { create: true });
    const process = await new SimulatedProcess(db, setup, now).open();
    return new TestEngine(new Simulation(process, setup), setup.script, setup.workflows, close);
  });
}
