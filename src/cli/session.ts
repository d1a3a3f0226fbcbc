import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { formatDiagnostic } from '../dsl/diagnostic.ts';
import type { Engine } from '../engine/engine.ts';
import { importModule, type Loaded, loadWorkflows } from '../engine/load.ts';
import { printable } from '../engine/log.ts';
import { openLoaded } from '../engine/open.ts';
import type { LogLine } from '../hosts/run-view.ts';
import { type OpenSteps, openSteps } from '../steps/factory.ts';
import { StepRegistry } from '../steps/registry.ts';
import { isPostgresAddress } from '../store/postgres/address.ts';
import type { CodeOptions, HostOptions } from './options.ts';
import { printError } from './print.ts';
import { hostOf } from './temporal-flags.ts';

export interface LoadedCode {
  loaded: Loaded;
  steps: StepRegistry;
}

const opened: OpenSteps[] = [];

async function loadSteps(module: string | undefined): Promise<StepRegistry> {
  const made = await openSteps(module === undefined ? undefined : await importModule(module), printError);
  opened.push(made);
  return new StepRegistry(made.steps);
}

/** Closes what the factory of steps opened. It is called when the command is over, however it ended. */
export async function closeSteps(): Promise<void> {
  for (const { close } of opened.splice(0)) await close();
}

/** With `checkCalls`, a workflow file that calls a step which is not there is refused. */
export async function loadCode(
  { steps: module, workflows = [] }: CodeOptions,
  checkCalls = module !== undefined,
): Promise<LoadedCode> {
  const steps = await loadSteps(module);
  const loaded = await loadWorkflows(workflows, checkCalls ? steps.names : undefined);
  for (const remark of loaded.remarks) if (remark.severity === 'warning') console.error(formatDiagnostic(remark));
  return { loaded, steps };
}

/** Says when a database is created, since a mistyped path would otherwise look like a database with no runs. */
export async function sayingIfCreated({ db, temporal }: HostOptions, open: () => Promise<Engine>): Promise<Engine> {
  const isNew = !temporal && db !== ':memory:' && !isPostgresAddress(db) && !existsSync(db);
  const engine = await open();
  if (isNew) console.error(printable(`Created a new database at ${resolve(db)}.`));
  return engine;
}

interface SessionOptions {
  code?: LoadedCode;
  log?: (line: LogLine) => void;
  create?: boolean;
}

/** Opens an engine for one command. It works on no run but those that the command names. */
export async function withEngine<Result>(
  options: HostOptions & CodeOptions,
  { code, log, create = false }: SessionOptions,
  use: (engine: Engine) => Promise<Result>,
): Promise<Result> {
  const { loaded, steps } = code ?? (await loadCode(options));
  const engine =
    options.server === undefined
      ? await sayingIfCreated(options, () =>
          openLoaded(loaded, steps, { ...hostOf(options), log, resume: false }, create),
        )
      : await (await import('./remote/backend.ts')).openRemote(options.server, loaded.workflows, log);
  try {
    return await use(engine);
  } finally {
    await engine.close({ grace: 0 });
  }
}
