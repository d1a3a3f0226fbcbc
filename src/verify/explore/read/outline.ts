import type { FailureOptions } from '../../../core/failure.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { ignoresIn } from '../../lint/ignores.ts';
import type { RuleName } from '../../lint/rules.ts';
import type { Facts } from '../play/facts.ts';
import type { Location } from '../report.ts';

/** A task, or with `key` one of its settings. */
export interface TaskLocation {
  task: string;
  key?: (string | number)[];
  /** For code, the line to report if the task's name would not find it. */
  line?: number;
  /** The file of that line, which may be a helper's. */
  file?: string;
}

/** Where a run was completed although its work was not. */
export interface EarlyEnd {
  handler: TaskLocation;
  /** The effects up to this happening are left standing. */
  since: Facts;
  /** No error was caught: the workflow ended on an answer that it had tested. */
  isPlain?: boolean;
  /** In code, it ended by a `return`, and not by running out of statements. */
  isReturn?: boolean;
  /** The task that gave that answer. A step that says no is taken to have had no effect. */
  refusedBy?: string;
}

export interface HandlerOutline extends TaskLocation {
  index: number;
  /** The tasks whose errors it is offered. */
  body: string[];
  filter: FailureOptions;
  /** It has a `when` or an `exceptWhen`. */
  isConditional: boolean;
}

/** What can be known of a workflow, in either language, without running it. */
export interface Outline {
  readonly workflow: LoadedWorkflow;
  /** Its expressions or its code, from which the fields of its data are guessed. */
  readonly text: string;
  /** The pointers of its tasks, or the names of the steps that its function calls. */
  readonly tasks: string[];
  /** The steps that are said to need no undo. */
  readonly excused: ReadonlySet<string>;
  /** The steps that run only while a failure is on its way out, to report it or to tidy up. */
  readonly onTheWayOut: ReadonlySet<string>;
  /** The steps that run once in each period of a day or more, outside any final part. */
  readonly recurring: ReadonlySet<string>;
  /** The steps whose whole result is tested as a condition. */
  readonly conditions?: ReadonlySet<string>;
  readonly handlers: HandlerOutline[];
  readonly inputSchema?: Json;
  /** Its input is the list of events that started it. */
  readonly startsOnEvents?: boolean;
  /** The task as it is written in a workflow file. */
  definitionOf(task: string): JsonObject | undefined;
  /** The errors that the handlers around a task look for. */
  errorsAround(task: string): FailureOptions[];
  /** The attributes of the events that a listener of this name asks for. */
  eventsFor(name: string): JsonObject[];
  /** The field that each of its correlations reads, where that is plain. */
  correlationsOf(name: string): Map<string, string[]>;
  /** Finds, in a completed run's trace, the handler or the branch that ended the run before its work was done. */
  earlyEnd(trace: Facts[], output: Json): EarlyEnd | undefined;
  /** `near` is the line that a stack gave, which tells several calls of one step apart. */
  locate(spot: TaskLocation, near?: number): Location;
}

/** The lines on which the author has told lint to accept a rule's finding. */
export function excusedLines(text: string, rule: RuleName): Set<number> {
  const lines = text.split('\n');
  const comments = lines.flatMap((line, index) => {
    const comment = /(?:#|\/[/*]) *(lint-ignore.*)/.exec(line)?.[1];
    return comment ? [{ text: comment, line: index + 1, column: 1 }] : [];
  });
  const ignores = ignoresIn(comments, lines).filter(({ rules }) => rules.includes(rule));
  return new Set(ignores.map(({ target }) => target));
}

/** The types and statuses that some conditions compare an error with, each as an error of its own. */
export function errorsNamedIn(text: string): FailureOptions[] {
  const types = text.matchAll(/(?:\.type\s*[=!]==?|\bFailure\.find\([\w.]+,)\s*(["'`])(.+?)\1/g);
  const statuses = text.matchAll(/\.status\s*(?:[=!]==?|>=)\s*([45]\d\d)\b/g);
  return [
    ...Array.from(types, ([, , type]) => ({ type })),
    ...Array.from(statuses, ([, status]) => ({ status: Number(status) })),
  ];
}
