import { createHash } from 'node:crypto';
import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, extname, join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import { stringifyJson } from '../core/json-text.ts';
import { suggestion } from '../core/suggest.ts';
import { DefinitionError, type Diagnostic } from '../dsl/diagnostic.ts';
import { programOf, undoForChild } from '../dsl/program.ts';
import { readWorkflow } from '../dsl/read/index.ts';
import type { LoadedWorkflow } from '../hosts/backend.ts';
import { standInForCrypto } from '../hosts/embedded/containment/crypto.ts';
import { standInForGlobals } from '../hosts/embedded/containment/globals.ts';
import { SOURCE_FILE } from '../hosts/project.ts';
import { NOT_ALLOWED, processesAllowed } from '../steps/connectors/process/gate.ts';
import { bodyOf, optionsOf } from '../workflow/define.ts';
import { runCode } from '../workflow/program.ts';
import { scheduleOfCode } from './code-schedule.ts';
import type { ReadResourceOptions } from './externals.ts';
import { exportsOfModule } from './modules.ts';

// Done at import, not when a workflow loads, since libraries such as uuid keep the functions that they find when
// imported.
standInForCrypto();

/** A file, a folder of files, or the exports of a module of TypeScript workflows. */
export type WorkflowSource = string | object;

export interface Loaded {
  workflows: LoadedWorkflow[];
  remarks: Diagnostic[];
  /** The URLs that were left out by reading offline. */
  unread?: string[];
}

/** Larger than the limits on a file's contents, so that those limits give their more precise errors first. */
const LARGEST_FILE = 16_000_000;

export const isModule = (file: string): boolean => SOURCE_FILE.test(file);
const isInFolder = (name: string) =>
  (isModule(name) || /\.(ya?ml|json)$/.test(name)) &&
  !/^\.|\.(d|test|spec)\.\w+$|^(package(-lock)?|[jt]sconfig(\..+)?)\.json$/.test(name);

function unreadable(file: string, cause: unknown): EngineError {
  const { code } = cause as NodeJS.ErrnoException;
  const reasons: Record<string, string> = {
    ENOENT: 'there is no such file',
    ERR_ENCODING_INVALID_ENCODED_DATA: 'it is not UTF-8 text: save it as that',
  };
  return new EngineError('invalid', `cannot read ${file}: ${reasons[code ?? ''] ?? messageOf(cause)}`, { cause });
}

export async function readText(file: string): Promise<string> {
  try {
    if ((await stat(file)).size > LARGEST_FILE) throw new Error(`it is over ${LARGEST_FILE} bytes`);
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(file));
  } catch (cause) {
    throw unreadable(file, cause);
  }
}

/** The exports of a JavaScript or TypeScript module. */
export async function importModule(file: string): Promise<object> {
  await stat(file).catch((cause: unknown) => Promise.reject(unreadable(file, cause)));
  return exportsOfModule(file);
}

/** The workflows that each was loaded with. A child that is given as a value is looked up among them. */
const loadedWith = new WeakMap<LoadedWorkflow, LoadedWorkflow[]>();

function workflowsIn(module: object, file?: string): LoadedWorkflow[] {
  // CommonJS has `module.exports = workflow(...)` for a default export.
  return Object.entries(bodyOf(module) ? { default: module } : module).flatMap(
    ([exported, value]: [string, object]) => {
      const body = bodyOf(value);
      if (!body) return [];
      const name = exported === 'default' && file ? basename(file, extname(file)) : exported;
      const options = optionsOf(value);
      if (options.name !== undefined && options.name !== name)
        throw new EngineError(
          'invalid',
          `the workflow with the \`name\` ${JSON.stringify(options.name)} is exported as ${name}: the two must be the same`,
        );
      const workflow: LoadedWorkflow = {
        name,
        file: file && resolve(file),
        code: String(body),
        options,
        value,
        program: {
          main: (run, place) => runCode(body, run, place, () => loadedWith.get(workflow) ?? [], options),
          undoTask: undoForChild,
        },
      };
      return [workflow];
    },
  );
}

async function loadCode(exportsOf: () => object | Promise<object>, file?: string): Promise<Loaded> {
  standInForGlobals();
  const workflows = workflowsIn(await exportsOf(), file);
  for (const workflow of workflows) workflow.schedule = await scheduleOfCode(workflow);
  return { workflows, remarks: [] };
}

/** With `steps`, a workflow file may call only those. */
export async function loadFile(
  file: string,
  steps?: readonly string[],
  reading: ReadResourceOptions = {},
): Promise<Loaded> {
  if (isModule(file)) return loadCode(() => importModule(file), file);
  return loadText(await readText(file), file, steps, reading);
}

/** Loads `text` as the workflow file at `file`, which relative references are resolved against. */
export async function loadText(
  text: string,
  file: string,
  steps: readonly string[] | undefined,
  reading: ReadResourceOptions,
): Promise<Loaded> {
  const options = {
    file,
    base: new URL('.', pathToFileURL(resolve(file))).href,
    steps,
    noProcesses: processesAllowed() ? undefined : NOT_ALLOWED,
  };
  const alone = readWorkflow(text, options);
  const { definition, remarks, wanted } =
    alone.wanted.length === 0
      ? alone
      : await (await import('./externals.ts')).readWithExternals(alone, text, options, reading);
  const hash = createHash('sha256').update(stringifyJson(definition.settings.pinned)).digest('hex');
  return {
    workflows: [
      {
        name: definition.name,
        file: resolve(file),
        program: programOf(definition),
        pinned: { hash, definition },
        schedule: definition.schedule,
      },
    ],
    remarks,
    unread: [...new Set(wanted.map(({ url }) => url))],
  };
}

/** The file itself, or the workflow files and modules that are directly in the folder. */
export async function filesAt(path: string): Promise<string[]> {
  const found = await stat(path).catch((cause: unknown) => Promise.reject(unreadable(path, cause)));
  if (!found.isDirectory()) return [path];
  return (await readdir(path))
    .filter(isInFolder)
    .sort()
    .map((name) => join(path, name));
}

async function loadSource(
  source: WorkflowSource,
  steps: readonly string[] | undefined,
  reading?: ReadResourceOptions,
): Promise<Loaded> {
  if (typeof source !== 'string') return loadCode(() => source);
  // Modules load one at a time, or one that another imports would be run twice.
  let lastModule = Promise.resolve<Loaded>({ workflows: [], remarks: [] });
  const results = await Promise.allSettled(
    (await filesAt(source)).map((file) => {
      const load = () => loadFile(file, steps, reading);
      return isModule(file) ? (lastModule = lastModule.then(load, load)) : load();
    }),
  );
  const errors = results.flatMap((result) => (result.status === 'rejected' ? [result.reason as Error] : []));
  if (errors.length > 0) {
    throw (
      errors.find((error) => !(error instanceof DefinitionError)) ??
      new DefinitionError(errors.flatMap((error) => (error as DefinitionError).diagnostics))
    );
  }
  const loaded = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
  return { workflows: loaded.flatMap(({ workflows }) => workflows), remarks: loaded.flatMap(({ remarks }) => remarks) };
}

/** Loads each source, and refuses one that holds no workflow and a name that two files claim. */
export async function loadWorkflows(
  sources: readonly WorkflowSource[],
  steps?: readonly string[],
  reading?: ReadResourceOptions,
): Promise<Loaded> {
  const byName = new Map<string, LoadedWorkflow>();
  const remarks = [];
  for (const source of sources) {
    const loaded = await loadSource(source, steps, reading);
    if (loaded.workflows.length === 0) {
      const what = typeof source === 'string' ? source : 'an item of `workflows`';
      throw new EngineError(
        'invalid',
        `${what} holds no workflow. One in TypeScript is exported by name: export const name = workflow(...)`,
      );
    }
    for (const workflow of loaded.workflows) {
      const other = byName.get(workflow.name);
      if (other && (other.file !== workflow.file || !other.file)) {
        throw new EngineError(
          'invalid',
          `two workflows are named ${JSON.stringify(workflow.name)}: in ${other.file ?? 'code'} and in ${workflow.file ?? 'code'}`,
        );
      }
      byName.set(workflow.name, workflow);
    }
    remarks.push(...loaded.remarks);
  }
  const workflows = [...byName.values()];
  for (const workflow of workflows) loadedWith.set(workflow, workflows);
  return { workflows, remarks };
}

/** The name of the workflow to run: the wanted one, or the only one in the source, or the one named like the file. */
export function chooseWorkflow({ workflows }: Loaded, source: WorkflowSource, wanted: string | undefined): string {
  const isFile = typeof source === 'string';
  const names = workflows
    .filter(({ file, name }) => (isFile ? file === resolve(source) : name in source))
    .map(({ name }) => name);
  const what = isFile ? source : 'the module';
  if (names.length === 0)
    throw new EngineError('invalid', `${what} is a folder: name the file to run, and give the folder as --workflows`);
  const name = wanted ?? (names.length === 1 ? names[0]! : basename(what, extname(what)));
  if (names.includes(name)) return name;
  throw new EngineError(
    'invalid',
    wanted
      ? `${what} has no workflow ${JSON.stringify(wanted)}${suggestion(wanted, names)}`
      : `${what} has several workflows, so choose one with ${isFile ? '--workflow' : '`workflow`'}: ${names.join(', ')}`,
  );
}
