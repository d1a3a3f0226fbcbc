import type { FailureOptions } from '../../../core/failure.ts';
import type { Json, JsonObject } from '../../../core/json.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import type { Happening } from '../play/trace.ts';
import type { Location } from '../report.ts';

/** A task, or with `key` one of its settings. */
export interface Spot {
  task: string;
  key?: (string | number)[];
}

export interface HandlerOutline extends Spot {
  index: number;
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
  readonly handlers: HandlerOutline[];
  readonly inputSchema?: Json;
  /** The task as it is written in a workflow file. */
  definitionOf(task: string): JsonObject | undefined;
  /** The errors that the handlers around a task look for. */
  errorsAround(task: string): FailureOptions[];
  /** The attributes of the events that a listener of this name asks for. */
  eventsFor(name: string): JsonObject[];
  /** Given all that one completed run did: the handler that ended it, and what set that handler off. */
  earlyEnd(trace: Happening[]): { handler: Spot; since: Happening } | undefined;
  locate(spot: Spot): Location;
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
