import { resolve } from 'node:path';
import { isModule, readText } from '../../engine/load.ts';
import type { StepRegistry } from '../../steps/registry.ts';
import type { LintFinding, Unread } from './finding.ts';
import { silence } from './ignores.ts';
import { type RuleName, RULES } from './rules.ts';

export interface LintOptions {
  /** For the default policies of the steps. */
  steps?: StepRegistry;
  /** Report notes too. */
  strict?: boolean;
  ignore?: readonly RuleName[];
  /** Is told of each thing that the file relies on and that was not read. */
  onUnread?: (unread: Unread) => void;
}

/** These rules find more when the steps module is given. Without it, an ignore that seems needless may be needed. */
const READ_STEPS: RuleName[] = [
  'effect-without-undo',
  'effect-repeated',
  'bounded-undo-retry',
  'unbounded-retry',
  'missing-heartbeat',
];

/** A function, a helper or a YAML anchor is checked once for each use, and is reported once. */
export function distinct(findings: LintFinding[]): LintFinding[] {
  const seen = new Set<string>();
  return findings.filter(
    ({ file, line, column, rule, message }) =>
      seen.size < seen.add([resolve(file), line, column, rule, message].join(' ')).size,
  );
}

/**
 * In the order of the file, and then of its helpers' files. Throws if the file cannot be read, or is not valid. A module
 * is read, and never run.
 */
export async function lintFile(file: string, options: LintOptions = {}): Promise<LintFinding[]> {
  const { steps, strict, ignore = [], onUnread } = options;
  const { inspect } = isModule(file) ? await import('./code/index.ts') : await import('./file/index.ts');
  const { hits, ignores, ignoresElsewhere = [], unread, rules } = inspect(await readText(file), file, steps);
  for (const one of unread) onUnread?.(one);
  const mayApply = (rule: RuleName) =>
    (steps !== undefined || !READ_STEPS.includes(rule)) && (rules?.includes(rule) ?? true);

  return [[file, ignores] as const, ...ignoresElsewhere].flatMap(([name, asked]) => {
    const own = hits.filter((hit) => (hit.file ?? file) === name);
    // An ignore in a helper may be there for another workflow that calls it.
    const findings = silence(own, asked, name === file ? mayApply : () => false)
      .filter(({ rule }) => !ignore.includes(rule) && (strict || RULES[rule].severity !== 'note'))
      .sort((one, other) => one.line - other.line || one.column - other.column)
      .map(({ rule, line, column, message, task, fix = RULES[rule].fix }) => {
        const { severity, reason } = RULES[rule];
        return { rule, severity, file: name, line, column, message, task, reason, fix };
      });
    return distinct(findings);
  });
}
