import { EngineError } from '../../../core/engine-error.ts';
import type { Json } from '../../../core/json.ts';
import type { LoadedWorkflow } from '../../../hosts/backend.ts';
import { checkInput } from '../../../hosts/shared/input-check.ts';
import type { Case } from './catalogue.ts';

/** The JSON Schema of a TypeScript workflow's input, if its schema's library can write one. */
export function inputSchemaOf({ options }: LoadedWorkflow): Json | undefined {
  try {
    return options?.input?.['~standard'].jsonSchema?.input({ target: 'draft-07' }) as Json | undefined;
  } catch {
    // The schema has a part that JSON Schema cannot express.
    return undefined;
  }
}

/** Passes each case's input through the workflow's schema, as a start does. A guess that does not fit is played as it is. */
export async function checkCases(workflow: LoadedWorkflow, cases: Case[]): Promise<void> {
  for (const one of cases) {
    const { input, refusal } = await checkInput(workflow, one.input);
    if (refusal !== undefined && !one.isMadeUp) throw new EngineError('invalid', refusal);
    one.input = input;
  }
}
