import { isObject, member } from '../../core/json.ts';
import { expressionIn } from '../read/expression-text.ts';
import { compileExpression, compileIfLoose, FOR_STEP, type Value, warnIfEmbedded } from './expression.ts';
import type { Site } from './site.ts';

/**
 * The jq for one variable of a URI template. Encoding keeps a value inside its segment. `.` and `..` are refused, since
 * they change the path even when encoded.
 */
function uriVariable(name: string, inPath: boolean): string {
  const quoted = JSON.stringify(name);
  const refuse = (reason: string) => `error("the URI's {" + ${quoted} + "} ${reason}")`;
  return `(if type == "object" then .[${quoted}] else null end
    | if . == null then ""
      elif type == "object" or type == "array" then ${refuse('must be text, a number or a boolean')}
      elif ${inPath} and (. == "." or . == "..") then ${refuse('cannot be . or ..')}
      else tostring | @uri end)`;
}

/** The variables that are a whole segment of the path. Without its id, `/orders/{id}` would name all the orders. */
const segmentsIn = (template: string): string[] =>
  Array.from(template.split(/[?#]/)[0]!.matchAll(/\/\{([^{}]+)\}(?=\/|$)/g), (match) => match[1]!);

/**
 * Compiles an expression, or a template such as `/pets/{id}`. A template is turned into an expression, so that the same
 * rules hold for secrets.
 */
export function compileUri(site: Site, written: string): Value {
  if (expressionIn(written) !== undefined) return compileExpression(site, written, FOR_STEP);
  const loose = compileIfLoose(site, written, FOR_STEP);
  if (loose) return loose;
  warnIfEmbedded(site, written);
  const parts = written.split(/\{([^{}]+)\}/);
  if (parts.length === 1) return () => written;
  const terms = parts.map((part, index) =>
    index % 2 === 0 ? JSON.stringify(part) : uriVariable(part, !parts.slice(0, index).join('').includes('?')),
  );
  const expand = compileExpression(site, terms.join(' + '), FOR_STEP);
  const segments = segmentsIn(written);
  return (data, task) => {
    const empty = segments.find((name) => !isObject(data) || (member(data, name) ?? '') === '');
    if (empty !== undefined && task.run.changed('refuse-empty-uri-segment'))
      throw task.failure('expression', `the URI's {${empty}} is missing or empty in the task's input`);
    return expand(data, task);
  };
}
