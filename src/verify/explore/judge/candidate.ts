import { type Problem, shortType } from '../../../core/problem.ts';
import { taskName } from '../../../hosts/run-view.ts';
import type { Outline, TaskLocation } from '../read/outline.ts';
import type { ExploreRule } from '../report.ts';
import type { Evidence } from './evidence.ts';

/** A candidate finding: what one rule saw in one schedule. */
export interface Candidate {
  /** `gap`: the schedule could not be judged. */
  rule: ExploreRule | 'gap';
  outline: Outline;
  task: string;
  /** The place to change, if that is not the task's first line. */
  spot?: TaskLocation;
  /** As `file:line:column`, where a stack says so. */
  site?: string;
  message: string;
  fix: string;
  /**
   * Set if the candidate needs evidence from other schedules. If this returns false, it is dropped or replaced by
   * `otherwise`.
   */
  isConfirmed?: (evidence: Evidence) => boolean;
  otherwise?: Candidate;
  /** The mistake does no harm in this schedule, so another schedule may be a better example. */
  isHarmless?: boolean;
}

export const nameOf = (task: string): string => (task === '/' ? 'the workflow' : taskName(task) || task);

export const isIgnored = ({ rule, task }: Candidate, ignore: string[]): boolean =>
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

export const gap = (outline: Outline, task: string, message: string): Candidate => ({
  rule: 'gap',
  outline,
  task,
  message,
  fix: '',
});

export const onMadeUpData = (outline: Outline, task: string, error: Problem): Candidate =>
  gap(outline, task, `${nameOf(task)} fails on made-up data (${describeError(error)}): give an input and samples`);
