import { statSync } from 'node:fs';
import { hostname } from 'node:os';
import { dirname } from 'node:path';
import type { ScheduleSource } from '../../store/rows.ts';
import type { LoadedWorkflow } from '../backend.ts';

/** This many companions are enough to recognise the next release of an application. */
const MOST_COMPANIONS = 5;

type Workflows = ReadonlyMap<string, LoadedWorkflow>;

/** Undefined for a workflow with no schedule. */
export function sourceOf({ name, file, schedule }: LoadedWorkflow, workflows: Workflows): ScheduleSource | undefined {
  if (file === undefined || !schedule) return undefined;
  const companions = [...workflows.values()]
    .flatMap((other) => (other.name === name || !other.file ? [] : [{ name: other.name, file: other.file }]))
    .sort((one, other) => (one.name < other.name ? -1 : 1));
  return { file, machine: hostname(), companions: companions.slice(0, MOST_COMPANIONS) };
}

/** A file that cannot be examined may still exist. */
function isAbsent(file: string): boolean {
  try {
    return statSync(file, { throwIfNoEntry: false }) === undefined;
  } catch {
    return false;
  }
}

/** Whether a process that has `workflows` can tell that the file which declared the schedule of `name` no longer does. */
export function isRemoved(name: string, source: ScheduleSource | undefined, workflows: Workflows): boolean {
  if (!source) return false;
  const own = workflows.get(name);
  if (own) return own.isRemoved === true && own.file === source.file;

  const files = [...workflows.values()].flatMap(({ file }) => file ?? []);
  // Another application's machine lacks the file too, and may even use the same folder.
  const isSameApplication =
    source.machine === hostname()
      ? files.some((file) => dirname(file) === dirname(source.file)) ||
        source.companions.some((companion) => workflows.has(companion.name))
      : source.companions.some((companion) => workflows.get(companion.name)?.file === companion.file);
  return isSameApplication && (files.includes(source.file) || isAbsent(source.file));
}
