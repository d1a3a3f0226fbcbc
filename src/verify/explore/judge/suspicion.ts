import { type Problem, shortType } from '../../../core/problem.ts';
import { taskName } from '../../../hosts/run-view.ts';
import type { Outline, Spot } from '../read/outline.ts';
import type { ExploreRule } from '../report.ts';
import type { Evidence } from './evidence.ts';

/** What a rule makes of one schedule. */
export interface Suspicion {
  /** `gap`: the schedule could not be judged. */
  rule: ExploreRule | 'gap';
  outline: Outline;
  task: string;
  /** The place to change, if that is not the task's first line. */
  spot?: Spot;
  /** As `file:line:column`, where a stack says so. */
  site?: string;
  message: string;
  fix: string;
  /** Set where it takes other schedules to tell. Without their support it is dropped, or becomes `otherwise`. */
  holds?: (evidence: Evidence) => boolean;
  otherwise?: Suspicion;
  /** The mistake shows, but costs nothing in this schedule, so another may tell it better. */
  isHarmless?: boolean;
}

export const nameOf = (task: string): string => (task === '/' ? 'the workflow' : taskName(task) || task);

export const isIgnored = ({ rule, task }: Suspicion, ignore: string[]): boolean =>
  rule !== 'gap' &&
  [rule, task, nameOf(task), `${rule}:${task}`, `${rule}:${nameOf(task)}`].some((name) => ignore.includes(name));

export const isFile = ({ workflow }: Outline): boolean => workflow.pinned !== undefined;

export const onOneLine = (text: string): string =>
  text
    .trim()
    .split(/[\r\n]+/)
    .join(' ');

export const describeError = ({ type, detail, title }: Problem): string =>
  onOneLine(detail ?? (title ? `${shortType(type)}: ${title}` : shortType(type)));

export const gap = (outline: Outline, task: string, message: string): Suspicion => ({
  rule: 'gap',
  outline,
  task,
  message,
  fix: '',
});

export const onMadeUpData = (outline: Outline, task: string, error: Problem): Suspicion =>
  gap(outline, task, `${nameOf(task)} fails on made-up data (${describeError(error)}): give an input and samples`);
