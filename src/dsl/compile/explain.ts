import type { z } from 'zod';
import { stringifyJson } from '../../core/json-text.ts';
import { isNumeric } from '../../core/numbers.ts';
import { suggestion } from '../../core/suggest.ts';
import type { Path } from '../diagnostic.ts';

type Issue = z.core.$ZodIssue;

const KINDS: Record<string, string> = {
  object: 'a map',
  record: 'a map',
  array: 'a list',
  string: 'text',
  number: 'a number',
  int: 'a whole number',
  boolean: 'true or false',
};

function kindOf(value: unknown): string {
  if (value === null) return 'empty';
  if (typeof value === 'object') return Array.isArray(value) ? 'a list' : 'a map';
  return stringifyJson(value).slice(0, 40);
}

const isWrongKind = ([issue]: Issue[]) => issue?.code === 'invalid_type' && issue.path.length === 0;
const expectedBy = (issue: Issue) => (issue.code === 'invalid_type' ? (KINDS[issue.expected] ?? issue.expected) : '');

/**
 * Picks one of zod's issues to report. A misspelt key also leaves a required key missing, so the unknown key is
 * preferred.
 */
export function explain(issues: readonly Issue[], outer: Path): { path: Path; message: string; atKey?: boolean } {
  const issue = issues.find(({ code }) => code === 'unrecognized_keys') ?? issues[0]!;
  const path = issue.path as Path;
  const name = `\`${[...outer, ...path].findLast((step) => typeof step === 'string') ?? 'the file'}\``;
  const wrongKind = (expected: string[]) => {
    const quote = expected.includes('text') && isNumeric(issue.input) ? ': put it in quotes' : '';
    return { path, message: `${name} must be ${expected.join(' or ')}, but is ${kindOf(issue.input)}${quote}` };
  };

  if (issue.code === 'unrecognized_keys')
    return { path: [...path, issue.keys[0]!], message: issue.message, atKey: true };
  if (issue.input === undefined) return { path: path.slice(0, -1), message: `${name} is missing` };
  switch (issue.code) {
    case 'invalid_type':
      return wrongKind([expectedBy(issue)]);
    case 'invalid_value':
      return {
        path,
        message: `${name} cannot be ${kindOf(issue.input)}${suggestion(typeof issue.input === 'string' ? issue.input : '', issue.values.map(String))}`,
      };
    case 'invalid_union': {
      const meant = issue.errors.find((branch) => !isWrongKind(branch));
      if (!meant) return wrongKind(issue.errors.map(([first]) => expectedBy(first!)));
      const inner = explain(meant, [...outer, ...path]);
      return { ...inner, path: [...path, ...inner.path] };
    }
    case 'too_small':
      return {
        path,
        message: issue.origin === 'number' ? `${name} must be at least ${issue.minimum}` : `${name} cannot be empty`,
      };
    case 'too_big':
      return { path, message: `${name} must be at most ${issue.maximum}` };
    default:
      return { path, message: `${name}: ${issue.message}` };
  }
}
