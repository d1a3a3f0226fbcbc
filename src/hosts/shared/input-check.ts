// A workflow's schema runs once for each run, before its code and outside it, and the result is stored as the run's
// input. So a schema may be async, may give defaults that vary, and may change while runs are unfinished.
import { messageOf } from '../../core/failure.ts';
import { copyJson, type Json, sameJson } from '../../core/json.ts';
import { fieldAt, toPayload } from '../../core/payload.ts';
import { digestOfInput } from '../../core/run-id.ts';
import type { RunInfo } from '../../core/state.ts';
import type { SchemaIssue, StandardSchema } from '../../workflow/standard-schema.ts';
import type { LoadedWorkflow } from '../backend.ts';

export type CheckedInput = Pick<RunInfo, 'input' | 'given' | 'refusal'>;

const MOST_ISSUES = 5;
const LONGEST_ISSUE = 300;

export function pathOf({ path = [] }: SchemaIssue): (string | number)[] {
  // Some libraries' lists are of a class of their own, whose `map` and `slice` do not give plain arrays.
  const keys = Array.from(path, (part) => (typeof part === 'object' ? part.key : part));
  return keys.map((key) => (typeof key === 'number' ? key : String(key)));
}

function describe(issue: SchemaIssue): string {
  const { message } = issue;
  const field = fieldAt(pathOf(issue));
  const text = field ? `${field}: ${message}` : message;
  return text.length > LONGEST_ISSUE ? `${text.slice(0, LONGEST_ISSUE)}...` : text;
}

function describeAll(issues: SchemaIssue[]): string {
  const more = issues.length > MOST_ISSUES ? [`and ${issues.length - MOST_ISSUES} more`] : [];
  return [...issues.slice(0, MOST_ISSUES).map(describe), ...more].join('; ') || 'the schema gives no reason';
}

async function apply(schema: StandardSchema, input: Json): Promise<CheckedInput> {
  // A copy, since a schema may change its argument in place.
  const verdict = await schema['~standard'].validate(copyJson(input));
  if (verdict.issues) return { input, refusal: describeAll(Array.from(verdict.issues)) };
  const checked = toPayload(verdict.value, "the schema's result");
  return sameJson(checked, input) ? { input } : { input: checked, given: digestOfInput(input) };
}

/** Passes an input through its workflow's schema. It never rejects: a transform that throws refuses the input. */
export async function checkInput({ name, options }: LoadedWorkflow, input: Json): Promise<CheckedInput> {
  if (!options?.input) return { input };
  const checked = await apply(options.input, input).catch((error: unknown) => ({
    input,
    refusal: describe({ message: messageOf(error) }),
  }));
  if (checked.refusal === undefined) return checked;
  return { input, refusal: `the input of ${name} does not fit its schema: ${checked.refusal}` };
}
