import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { checkInput, pathOf } from '../../../hosts/shared/input-check.ts';
import type { SchemaIssue, StandardSchema } from '../../../workflow/standard-schema.ts';
import type { Case, Catalogue } from './catalogue.ts';
import { type Check, fitInput, type Issue } from './fit-input.ts';

/** Without this option, Zod refuses a whole schema for one part that JSON Schema cannot express. */
const CONVERSION = { target: 'draft-07', libraryOptions: { unrepresentable: 'any' } } as const;

/** The JSON Schema of a TypeScript workflow's input, if its schema's library can write one. */
export function inputSchemaOf({ options }: LoadedWorkflow): Json | undefined {
  try {
    return options?.input?.['~standard'].jsonSchema?.input(CONVERSION) as Json | undefined;
  } catch {
    // The schema has a part that JSON Schema cannot express.
    return undefined;
  }
}

/** The issues of a schema's result, or of the error that Zod or Valibot throws from `parse`. */
export function issuesIn(result: unknown): Issue[] {
  const issues = (result as { issues?: unknown } | null | undefined)?.issues;
  const listed = Array.isArray(issues) ? Array.from(issues as (SchemaIssue | null)[]) : [];
  return listed.flatMap((issue) =>
    typeof issue?.message === 'string' ? { path: pathOf(issue), message: issue.message } : [],
  );
}

const checkBy =
  (schema: StandardSchema): Check =>
  async (input) => {
    try {
      return issuesIn(await schema['~standard'].validate(input));
    } catch (error) {
      return [{ path: [], message: messageOf(error) }];
    }
  };

/**
 * Passes each case's input through the workflow's schema, as a start does. A made-up input is first mended, and is
 * dropped if it still does not fit. If none fits, they are played as they are, and the catalogue keeps the reason.
 */
export async function checkCases(workflow: LoadedWorkflow, catalogue: Catalogue): Promise<void> {
  const schema = workflow.options?.input;
  if (!schema) return;
  const fitting: Case[] = [];
  const refusals = [];
  for (const one of catalogue.cases) {
    const mended = one.isMadeUp ? await fitInput(one.input, checkBy(schema)) : one.input;
    const { input, refusal } = await checkInput(workflow, mended);
    if (refusal !== undefined && !one.isMadeUp) throw new EngineError('invalid', refusal);
    one.input = input;
    if (refusal === undefined) fitting.push(one);
    else refusals.push(refusal);
  }
  if (fitting.length > 0) catalogue.cases.splice(0, Infinity, ...fitting);
  else catalogue.misfit = refusals[0];
}
