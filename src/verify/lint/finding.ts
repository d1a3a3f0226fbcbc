import type { RuleName, Severity } from './rules.ts';

export interface Position {
  line: number;
  column: number;
}

/** What a check has found. */
export interface Hit extends Position {
  rule: RuleName;
  message: string;
  /** Set if it is in another file than the one that was named, as a helper may be. */
  file?: string;
  /** Advice in place of the rule's usual one. */
  fix?: string;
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

/** Something that a file relies on, and that lint did not look into. */
export interface Unread extends Partial<Position> {
  file: string;
  message: string;
}

/** All that the checks have to say about a file. */
export interface Inspection {
  hits: Hit[];
  ignores: Ignore[];
  /** The ignores of the other files that hits are in. */
  ignoresElsewhere?: Map<string, Ignore[]>;
  unread: Unread[];
  /** The rules that could be applied, if not all. */
  rules?: RuleName[];
}

export interface LintFinding extends Omit<Hit, 'anchor'> {
  severity: Severity;
  file: string;
  reason: string;
  fix: string;
}
