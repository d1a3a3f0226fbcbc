import { suggestion } from '../../core/suggest.ts';
import type { Hit, Ignore, Position } from './finding.ts';
import { isRule, type RuleName, RULES } from './rules.ts';

const DIRECTIVE = /^[\s*]*lint-ignore\b(?!-):?(.*)/;
const ONLY_COMMENT = /^\s*(#|\/\/|\/?\*|$)/;

export interface Comment extends Position {
  /** Without the signs that make it a comment. */
  text: string;
}

/** A comment after code is about its own line. One on a line of its own is about the next line of code. */
export function ignoresIn(comments: Comment[], lines: string[]): Ignore[] {
  const targets = lines.map((_, index) => index + 1);
  for (let index = lines.length - 2; index >= 0; index--)
    if (ONLY_COMMENT.test(lines[index]!)) targets[index] = targets[index + 1]!;
  return comments.flatMap(({ text, line, column }) => {
    const names = DIRECTIVE.exec(text)?.[1]?.split(/:|\s--/)[0];
    if (names === undefined) return [];
    return [{ line, column, target: targets[line - 1]!, rules: names.split(/[\s,]+/).filter(Boolean) }];
  });
}

/** The hits that are not silenced, and one for each ignore that is mistaken. `mayApply` says which rules were fully checked. */
export function silence(hits: Hit[], ignores: Ignore[], mayApply: (rule: RuleName) => boolean): Hit[] {
  const key = (line: number | undefined, rule: string) => `${line} ${rule}`;
  const keysOf = ({ line, anchor, rule }: Hit) => [key(line, rule), key(anchor, rule)];
  const asked = new Set(ignores.flatMap(({ target, rules }) => rules.map((rule) => key(target, rule))));
  const found = new Set(hits.flatMap(keysOf));

  function mistakesOf({ rules, target }: Ignore): string[] {
    if (rules.length === 0) return ['lint-ignore names no rule'];
    const unknown = rules.find((rule) => !isRule(rule));
    if (unknown) return [`there is no rule ${JSON.stringify(unknown)}${suggestion(unknown, Object.keys(RULES))}`];
    const needless = (rules as RuleName[]).filter((rule) => mayApply(rule) && !found.has(key(target, rule)));
    return needless.map((rule) => `${rule} has no finding on line ${target}`);
  }

  const mistakes = ignores.flatMap((ignore) =>
    mistakesOf(ignore).map((message): Hit => ({
      rule: 'bad-ignore',
      message,
      line: ignore.line,
      column: ignore.column,
    })),
  );
  return [...hits.filter((hit) => !keysOf(hit).some((one) => asked.has(one))), ...mistakes];
}
