import { isAbsolute, relative } from 'node:path';
import { isBuiltInCall } from '../../../core/keys.ts';
import { chooseWorkflow, loadWorkflows, readText, type WorkflowSource } from '../../../engine/load.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { definedPolicyOf, StepRegistry } from '../../../steps/registry.ts';
import { type Defaults, defaultsOf } from '../../lint/policies.ts';
import { checkFakes, type ExploreOptions } from '../options.ts';
import { Catalogue } from './catalogue.ts';
import { checkCases } from './checked-cases.ts';
import { outlineOfCode } from './code-outline.ts';
import { outlineOfFile } from './file-outline.ts';
import type { Outline } from './outline.ts';

/** The workflow being explored, and everything else that is the same in every schedule. */
export interface Subject {
  root: Outline;
  /** By name, with the children that it may start. */
  outlines: Map<string, Outline>;
  steps: StepRegistry;
  catalogue: Catalogue;
  options: ExploreOptions;
  /** The schedule in which all goes well was cut off. */
  goesOnForEver?: boolean;
}

export function shownPath(file: string): string {
  const path = isAbsolute(file) ? relative('', file) : file;
  return path.startsWith('..') ? file : path;
}

async function outlineOf(workflow: LoadedWorkflow, defaults: Defaults): Promise<Outline> {
  if (workflow.file === undefined) return outlineOfCode(workflow, defaults);
  return (workflow.pinned ? outlineOfFile : outlineOfCode)(
    workflow,
    defaults,
    shownPath(workflow.file),
    await readText(workflow.file),
  );
}

/** Fakes are often the real steps on top of a fake service. With no module of steps, their policies are the steps'. */
async function definedFakes({ fakes: makeFakes }: ExploreOptions): Promise<object | undefined> {
  if (!makeFakes) return undefined;
  const fakes = await makeFakes();
  checkFakes(fakes);
  const defined = Object.entries(fakes.steps).filter(([name, fake]) => definedPolicyOf(fake) && !isBuiltInCall(name));
  // A reconciler needs no fake, but the registry wants a step of its name.
  const reconcilers = defined.flatMap(([, fake]) => definedPolicyOf(fake)!.reconciler?.step ?? []);
  return { ...Object.fromEntries(reconcilers.map((name) => [name, () => null])), ...Object.fromEntries(defined) };
}

export async function readSubject(source: WorkflowSource, options: ExploreOptions): Promise<Subject> {
  const steps = new StepRegistry(options.steps ?? (await definedFakes(options)));
  const loaded = await loadWorkflows([source, ...(options.workflows ?? [])], options.steps && steps.names);
  const all = await Promise.all(loaded.workflows.map((workflow) => outlineOf(workflow, defaultsOf(steps))));
  const outlines = new Map(all.map((outline) => [outline.workflow.name, outline]));
  const root = outlines.get(chooseWorkflow(loaded, source, options.workflow))!;
  const catalogue = new Catalogue(root, options);
  await checkCases(root.workflow, catalogue);
  return { root, outlines, steps, options, catalogue };
}
