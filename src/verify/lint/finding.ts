import type { RuleName, Severity } from './rules.ts';

export interface Position {
  line: number;
  column: number;
}

/** What a check has found. */
export interface Hit extends Position {
  rule: RuleName;
  message: string;
  /** The pointer of the task, in a workflow file. */
  task?: string;
  /** Another line on which it can be silenced: the first line of its task or statement. */
  anchor?: number;
}

/** A request to silence rules, with the line that it is about. */
export interface Ignore extends Position {
  rules: string[];
  target: number;
}

export interface LintFinding extends Omit<Hit, 'anchor'> {
  severity: Severity;
  file: string;
  reason: string;
  fix: string;
}
