import { z } from 'zod';
import type { JsonObject } from '../../core/json.ts';
import { fields, task } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { compileBusinessId, compilePolicy, performStep, stepAdditions } from '../compile/step.ts';
import type { TaskBody } from '../interpret/task.ts';
import { compileProcess, processShapes } from './run-process.ts';
import { compileChild, childShape } from './run-workflow.ts';

const KINDS = ['shell', 'script', 'container', 'workflow'] as const;

export const runShape = z.lazy(() =>
  task({
    run: fields({
      shell: processShapes.shell.optional(),
      script: processShapes.script.optional(),
      container: processShapes.container.optional(),
      workflow: childShape.optional(),
      await: z.boolean().optional(),
      return: z.enum(['stdout', 'stderr', 'code', 'all', 'none']).optional(),
    }).refine(
      (run) => KINDS.filter((kind) => kind in run).length === 1,
      'give one of `shell`, `script`, `container` and `workflow`',
    ),
    ...stepAdditions,
  }),
);
type RunTask = z.infer<typeof runShape>;

function runProcess(site: Site, definition: RunTask, name: string): TaskBody {
  const { kind, input } = compileProcess(site.at('run'), definition.run, name);
  const settings = { base: site.file.base ?? null };
  return {
    isStep: true,
    businessId: compileBusinessId(site, definition),
    perform: performStep({
      step: `run:${kind}`,
      input,
      policy: compilePolicy(site, definition),
      settings: () => settings,
    }),
  };
}

function runWorkflow(site: Site, definition: RunTask): TaskBody {
  const stray = Object.keys(stepAdditions).find((key) => key !== 'retry' && key in definition);
  if (stray) site.at(stray).refuse(`\`${stray}\` is for a step, so it belongs on the calls inside the workflow`, true);
  const { workflow, await: waits = true, return: returns } = definition.run;
  const body = compileChild(site, { ...definition, workflow: workflow!, waits });
  if (returns === 'none') return { ...body, perform: async (...given) => (await body.perform(...given), null) };
  if (returns && returns !== 'stdout')
    site.at('run', 'return').report('warning', `a workflow has no ${returns} to return, so this gives its output`);
  return body;
}

/** With `await: false` the task is over once its work has started, and hands on its own input. */
export function compileRun(site: Site, written: JsonObject, { name }: { name: string }): TaskBody {
  const definition = site.check(runShape, written);
  site.additions(definition, ...Object.keys(stepAdditions));
  const body = definition.run.workflow ? runWorkflow(site, definition) : runProcess(site, definition, name);
  if (definition.run.await !== false) return { ...body, accumulates: 'named' };
  return { ...body, perform: async (active, ...more) => (await body.perform(active, ...more), active.input) };
}
