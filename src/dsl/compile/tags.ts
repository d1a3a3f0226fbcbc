// `metadata.runTags`, of a file or of a task. The standard's `document.tags` describe the file, and not a run.
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { checkTagNames, tagRun, withTags } from '../../core/tags.ts';
import { expressionIn } from '../read/expression-text.ts';
import { checkExpression, compileTemplate, type Value, warnIfEmbedded } from './expression.ts';
import type { Site } from './site.ts';

const isExpression = (value: Json): value is string => typeof value === 'string' && expressionIn(value) !== undefined;

function checked(metadata: Site, written: Json): JsonObject {
  const site = metadata.at('runTags');
  if (!isObject(written))
    return site.refuse("runTags is a map of names to values, such as { customer: '${ .customer }' }");
  try {
    checkTagNames(Object.keys(written));
    withTags(undefined, Object.fromEntries(Object.entries(written).filter(([, value]) => !isExpression(value))));
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    site.refuse(error.message);
  }
  return written;
}

/** A file's tags, as a function of the input. They are worked out before the run exists, so they have no variables. */
export function compileFileTags(metadata: Site, written: Json | undefined): ((input: Json) => Json) | undefined {
  if (written === undefined) return undefined;
  const values = Object.entries(checked(metadata, written)).map(([name, value]): [string, (input: Json) => Json] => {
    const site = metadata.at('runTags', name).within({ variables: [] });
    if (!isExpression(value)) {
      if (typeof value === 'string') warnIfEmbedded(site, value);
      return [name, () => value];
    }
    const { program } = checkExpression(site, value);
    return [
      name,
      (input) => {
        const results = program.all(input, { variable: () => null, now: () => Date.now() });
        return results.length > 1 ? results : (results[0] ?? null);
      },
    ];
  });
  return (input) => Object.fromEntries(values.map(([name, value]) => [name, value(input)]));
}

/** Changes the run's tags when the task has completed. Its expressions see what `export` does. */
export function compileTaskTags(metadata: Site, written: Json | undefined): Value<void> | undefined {
  if (written === undefined) return undefined;
  const changes = compileTemplate(metadata.at('runTags'), checked(metadata, written), { decides: true });
  return (data, task) => task.converting(() => tagRun(task.run, changes(data, task)));
}
