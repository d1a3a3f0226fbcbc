import { stringifyJson } from '../../core/json-text.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { toStepPolicy } from '../../core/policy.ts';
import { suggestion } from '../../core/suggest.ts';
import { parseFile } from '../../dsl/read/parse.ts';
import { isModule, loadFile, loadText, loadWorkflows, readText } from '../../engine/load.ts';
import type { LoadedWorkflow } from '../../hosts/backend.ts';
import { workflow } from '../../workflow/define.ts';
import type { Run } from '../../workflow/types.ts';
import { type Check, invalid, type StepCheck, type TaskCheck } from './options.ts';

/** The name of the check's workflow, and of its last step, which fails so that the engine undoes the step before it. */
export const CHECK = 'unwind-check';

async function callOfStep({ step, undo, reconcile }: StepCheck, names: string[]): Promise<LoadedWorkflow> {
  const undoStep = typeof undo === 'string' ? undo : (Object(undo) as { step?: string }).step;
  const { reconciler } = toStepPolicy({ reconcile });
  const missing = [step, undoStep, reconciler?.step].find((name) => name !== undefined && !names.includes(name));
  if (missing !== undefined) throw invalid(`there is no step ${JSON.stringify(missing)}${suggestion(missing, names)}`);
  const check = workflow(async ({ steps }: Run, input: unknown) => {
    await steps[step]!(input, { undo, reconcile } as object);
    await steps[CHECK]!({});
  });
  return (await loadWorkflows([{ [CHECK]: check }])).workflows[0]!;
}

/** Members of a task that hold other tasks. An undo is left out, since it is checked with the task that it undoes. */
const HOLDS_TASKS = ['do', 'try', 'catch', 'fork', 'branches', 'foreach'];

function* callsIn(value: Json | undefined): Generator<[string, JsonObject]> {
  if (isObject(value)) for (const name of HOLDS_TASKS) yield* callsIn(value[name]);
  if (!Array.isArray(value)) return;
  for (const [name, task] of value.filter(isObject).flatMap((item) => Object.entries(item))) {
    if (isObject(task) && ('call' in task || 'run' in task)) yield [name, task];
    else yield* callsIn(task);
  }
}

const without = (object: Json | undefined, ...names: string[]): JsonObject =>
  Object.fromEntries(Object.entries(isObject(object) ? object : {}).filter(([name]) => !names.includes(name)));

/** A file with the same `use`, whose only work is the one task. */
async function callOfTask({ workflow: file, task, secrets }: TaskCheck, names: string[]): Promise<LoadedWorkflow> {
  if (isModule(file)) throw invalid(`${file} is not a workflow file: give \`steps\` and the name of a \`step\``);
  // The file is loaded whole first, so that its mistakes are reported at their own lines.
  await loadFile(file, undefined, { secrets });
  const source = parseFile(await readText(file), file).value as JsonObject;
  const calls = [...callsIn(source.do ?? [source])];
  const found = calls.filter(([name]) => name === task);
  if (found.length > 1) throw invalid(`${file} has ${found.length} calls named ${JSON.stringify(task)}: rename one`);
  if (found.length === 0) {
    const known = calls.map(([name]) => name);
    throw invalid(`${file} has no call named ${JSON.stringify(task)}${suggestion(task, known)}`);
  }
  const metadata = without(without(source.document).metadata, 'lock', 'runTags');
  const alone = {
    document: {
      dsl: '1.0.0',
      namespace: 'default',
      version: '1.0.0',
      ...without(source.document),
      name: CHECK,
      metadata,
    },
    use: without(source.use, 'extensions'),
    evaluate: without(source.evaluate),
    do: [
      { [`${CHECK}-context`]: { set: '${ . }', export: { as: '${ . }' } } },
      { [task]: without(found[0]![1], 'if', 'then', 'commit', 'final') },
      { [CHECK]: { call: CHECK } },
    ],
  };
  return (await loadText(stringifyJson(alone), file, [...names, CHECK], { secrets })).workflows[0]!;
}

/** A workflow that makes the call under check, and then calls the step `CHECK`. `names` are those of the user's steps. */
export const workflowFor = (check: Check, names: string[]): Promise<LoadedWorkflow> =>
  'step' in check ? callOfStep(check, names) : callOfTask(check, names);
