import { expressionIn } from '../read/expression-text.ts';
import { compileExpression, compileIfLoose, FOR_STEP, type Value, warnIfEmbedded } from './expression.ts';
import type { Site } from './site.ts';

/** A value stays inside its part of the URI. `.` and `..` cannot: encoded or not, they would move along the path. */
function uriVariable(name: string, inPath: boolean): string {
  const quoted = JSON.stringify(name);
  const refuse = (reason: string) => `error("the URI's {" + ${quoted} + "} ${reason}")`;
  return `(if type == "object" then .[${quoted}] else null end
    | if . == null then ""
      elif type == "object" or type == "array" then ${refuse('must be text, a number or a boolean')}
      elif ${inPath} and (. == "." or . == "..") then ${refuse('cannot be . or ..')}
      else tostring | @uri end)`;
}

/** An expression, or a template such as `/pets/{id}`, which becomes one so that the same rules hold for secrets. */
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
  return compileExpression(site, terms.join(' + '), FOR_STEP);
}
