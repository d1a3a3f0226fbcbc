import { isModule, readText } from '../../engine/load.ts';
import type { StepRegistry } from '../../steps/registry.ts';
import type { LintFinding } from './finding.ts';
import { silence } from './ignores.ts';
import { type RuleName, RULES } from './rules.ts';

export interface LintOptions {
  /** For the default policies of the steps. */
  steps?: StepRegistry;
  /** Report notes too. */
  strict?: boolean;
  ignore?: readonly RuleName[];
}

/** These rules find more when the steps module is given. Without it, an ignore that seems needless may be needed. */
const READ_STEPS: RuleName[] = ['effect-without-undo', 'bounded-undo-retry', 'unbounded-retry', 'missing-heartbeat'];

/** In the order of the file. Throws if the file cannot be read, or is not valid. A module is read, and never run. */
export async function lintFile(file: string, { steps, strict, ignore = [] }: LintOptions = {}): Promise<LintFinding[]> {
  const { inspect } = isModule(file) ? await import('./code/index.ts') : await import('./file/index.ts');
  const { hits, ignores } = inspect(await readText(file), file, steps);
  const kept = silence(hits, ignores, (rule) => steps !== undefined || !READ_STEPS.includes(rule)).filter(
    ({ rule }) => !ignore.includes(rule) && (strict || RULES[rule].severity !== 'note'),
  );
  // A function or a YAML anchor is checked once for each use.
  const distinct = new Map(kept.reverse().map((hit) => [`${hit.rule} ${hit.line}:${hit.column} ${hit.message}`, hit]));
  return [...distinct.values()]
    .reverse()
    .sort((one, other) => one.line - other.line || one.column - other.column)
    .map(({ rule, line, column, message, task }) => {
      const { severity, reason, fix } = RULES[rule];
      return { rule, severity, file, line, column, message, task, reason, fix };
    });
}
