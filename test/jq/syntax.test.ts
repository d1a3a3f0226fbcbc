import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { JqError, JqSyntaxError, compile } from '../../src/jq/index.ts';
import { ENVIRONMENT, run, syntaxError } from './helpers.ts';

test.each([
  ['.a |', 4, 'expected an expression but found the end of the expression'],
  ['.a .b c', 6, 'expected an operator or the end of the expression but found "c"'],
  ['1 + "abc', 4, 'no closing quote'],
  ["'a'", 0, 'strings take double quotes'],
  ['"\\d"', 1, 'not a valid escape'],
  ['if . then 1', 11, 'expected "elif", "else" or "end"'],
  ['1 < 2 < 3', 6, 'add parentheses'],
  ['{(1): 2}', 2, 'an object key must be a string'],
  ['. as [] | 1', 6, 'expected a pattern'],
  ['1 | lenght', 4, 'lenght/0 is not defined'],
  ['range(1; 2; 3; 4)', 0, 'use range/1 or range/2 or range/3'],
  ['(def f: 1; f) | f', 16, 'f/0 is not defined'],
  ['break $out', 0, 'is not inside a "label $out"'],
  ['@nope "a"', 0, '@nope is not a format'],
  ['import "a" as a; .', 0, 'there are no modules'],
  ['include "a"; .', 0, 'there are no modules'],
])('%s is refused at offset %i', (source, offset, message) => {
  expect(syntaxError(source)).toMatchObject({ offset, message: expect.stringContaining(message) });
});

test('only a function with no definition at all is an unknown name', () => {
  expect(syntaxError('constructor').unknownName).toBe('constructor');
  expect(syntaxError('map').unknownName).toBeUndefined();
});

test('a comment ends with its line, unless a backslash continues it', () => {
  expect(run('[1, # two \\\n 2,\n $__loc__.line]')).toEqual([[1, 3]]);
});

test('an empty program is the identity', () => {
  expect(run(' ', 1)).toEqual([1]);
});

describe('nesting is limited', () => {
  const openers = [
    '(',
    '[',
    '{a:',
    '"\\(',
    '-',
    'try ',
    'if ',
    'reduce ',
    'def f: ',
    '1+',
    '1|',
    '1//',
    '.a',
    '.[',
    'f(',
  ];
  test.each(openers)('%s', (opener) => {
    expect(syntaxError(`${opener.repeat(20_000)} .a`).message).toContain('levels deep');
  });

  test('in patterns and elif chains too', () => {
    expect(syntaxError(`. as ${'['.repeat(20_000)}`).message).toContain('levels deep');
    expect(syntaxError(`if 1 then 1 ${'elif 1 then 1 '.repeat(20_000)}end`).message).toContain('levels deep');
  });

  test('and so are the names in scope', () => {
    expect(syntaxError(`${'def f: 1; '.repeat(2_000)}f`).message).toContain('names are in scope');
  });

  test('but a long list is not nesting', () => {
    expect(run(`[${'1,'.repeat(20_000)}1] | add`)).toEqual([20_001]);
  });
});

test('any text gives outputs, a JqSyntaxError or a JqError', () => {
  const pieces =
    String.raw`. .. .a [ ] { } ( ) | , : ; ? ?// // " "a" \( \ # $x @json 1 1e - + = |= < and as def if then
    else end try catch reduce foreach label break length map f`.split(/\s+/);
  const piece = fc.oneof(
    { arbitrary: fc.constantFrom(...pieces), weight: 20 },
    fc.string({ unit: 'binary', maxLength: 2 }),
  );
  const property = fc.property(fc.array(piece, { maxLength: 8 }), fc.constantFrom('', ' '), (parts, gap) => {
    const source = parts.join(gap);
    let outcome: unknown;
    try {
      outcome = compile(source).all({ a: [1] }, ENVIRONMENT);
    } catch (error) {
      outcome = error;
    }
    if (outcome instanceof JqSyntaxError) expect(outcome.offset).toBeLessThanOrEqual(source.length);
    else if (!Array.isArray(outcome)) expect(outcome).toBeInstanceOf(JqError);
  });
  fc.assert(property, { seed: 1, numRuns: 5_000 });
});
