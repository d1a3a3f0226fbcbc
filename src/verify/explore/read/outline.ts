import type { FailureOptions } from '../../../core/failure.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { ignoresIn } from '../../lint/ignores.ts';
import type { Facts } from '../play/facts.ts';
import type { Location } from '../report.ts';

/** A task, or with `key` one of its settings. */
export interface TaskLocation {
  task: string;
  key?: (string | number)[];
  /** For code, the line to report if the task's name would not find it. */
  line?: number;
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
  /** Finds, in a completed run's trace, the handler that ended the run and the failure that triggered it. */
  earlyEnd(trace: Facts[]): { handler: TaskLocation; since: Facts } | undefined;
  /** `near` is the line that a stack gave, which tells several calls of one step apart. */
  locate(spot: TaskLocation, near?: number): Location;
}

/** The lines on which the author has told lint that an effect needs no undo. */
export function excusedLines(text: string): Set<number> {
  const lines = text.split('\n');
  const comments = lines.flatMap((line, index) => {
    const comment = /(?:#|\/[/*]) *(lint-ignore.*)/.exec(line)?.[1];
    return comment ? [{ text: comment, line: index + 1, column: 1 }] : [];
  });
  const ignores = ignoresIn(comments, lines).filter(({ rules }) => rules.includes('effect-without-undo'));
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
