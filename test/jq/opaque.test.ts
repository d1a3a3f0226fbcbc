import { expect, test } from 'vitest';
import { compile, JqError } from '../../src/jq/index.ts';
import { opaque, OpaqueInspected } from '../../src/jq/opaque.ts';
import { ENVIRONMENT } from './helpers.ts';

// A program either says that it must look into a secret, or gives what it would give for every value of that secret.

const MARK = '<the secret>';
const HIDDEN = ['hunter2', false, null, 1, { a: 1 }, ['a']];
const OPERANDS = ['$s', '[$s]', '{a: $s}', '"a"', '1', 'null', '["a"]', '[[$s], "a"]', '{a: {b: 1}}'];
const OPERATORS = '+ - * / % == != < <= > >= and or //'.split(' ');
const FORMS = [
  ...[
    '.a',
    '.[0]',
    '.[0]?',
    '.[1:]?',
    '.[]',
    '.[]?',
    '.a?',
    '.[1:]',
    '..',
    '-.',
    '"x\\(.)"',
    '{(.): 1}',
    '{(.): 1}?',
    '{a}',
    '.[$s]',
  ],
  ...['.[$s]?', '.[$s:]', '.[:$s]', '.[$s:]?', '.[$s] = 1', '.a = 1', '.a.b = 1', '.[0] = 1', '.[] = 1', '.[1:] = $s'],
  ...['.a += 1', '.a //= 2', '.[] |= empty', 'del(.a)', 'del(.a.b)', 'del(.[0])', 'path(..)', 'path(.[]?)', 'path($s)'],
  ...['if . then 1 else 2 end', '. as [$x] | $x', '. as {a: $x} | $x', '. as [$x] ?// $x | [$x]', 'try error catch .'],
  ...[
    'reduce .[]? as $x (0; . + 1)',
    'reduce 1 as $x (.; . + $s)',
    'reduce 1 as $x (.; .a = 1)',
    '{a: {b: 1}} * {a: .}',
  ],
  ...'text json html uri urid csv tsv sh base64 base64d base32 base32d'.split(' ').map((name) => `@${name}`),
];

function outcome(program, secret) {
  try {
    return JSON.stringify(program.all(null, { variable: () => secret, now: () => 0 }));
  } catch (error) {
    if (error instanceof OpaqueInspected) return undefined;
    if (error instanceof JqError) return 'error';
    throw error;
  }
}

function misjudged(filters, inputs = OPERANDS) {
  return filters
    .flatMap((filter) => inputs.map((input) => `${input} | limit(5; ${filter})`))
    .filter((source) => {
      const program = compile(source);
      const blind = outcome(program, opaque(MARK));
      const differs = (value) => blind.replaceAll(`"${MARK}"`, JSON.stringify(value)) !== outcome(program, value);
      // An error is not silent, and can be the right answer for some values alone.
      return blind !== undefined && blind !== 'error' && HIDDEN.some(differs);
    });
}

test('no operator misjudges a secret', () => {
  expect(misjudged(OPERATORS.flatMap((sign) => OPERANDS.map((right) => `. ${sign} ${right}`)))).toEqual([]);
});

test('no syntax misjudges a secret, caught or not', () => {
  expect(misjudged(FORMS.flatMap((form) => [form, `try (${form}) catch "caught"`]))).toEqual([]);
});

test('no builtin misjudges a secret, as its input or as an argument', () => {
  const calls = compile('builtins[]')
    .all(null, ENVIRONMENT)
    .flatMap((signature) => {
      const [name, arity] = signature.split('/');
      if (arity === '0') return [name];
      // With a constant condition this one only ever spends its budget.
      if (name === 'until') return ['until($s; empty)'];
      const same = ['$s', '{a: $s}', '{a: "a"}', '[$s]', '[[$s]]', '.', '"a"', '["a"]', '1'].map((argument) =>
        Array(Number(arity)).fill(argument),
      );
      const mixed = ['"a"', '1'].flatMap((other) => same[0].map((_, at) => same[0].map(() => other).with(at, '$s')));
      return [...same, ...mixed].map((list) => `${name}(${list.join('; ')})`);
    });
  expect(misjudged(calls.map((call) => `try ${call} catch "caught"`))).toEqual([]);
});

test.each([
  '{token: $s}',
  '[$s, 1] | .[0]',
  '{a: 1} + {b: $s}',
  '{a: $s} | .b = 2 | del(.b)',
  '{a: $s, b: [range(1000)]}',
  '{a: $s} | .b += 1',
  '{a: {b: $s}} | .a.c = 1 | .d = .a',
  '{a: $s} | to_entries',
])('%s moves a secret without looking into it', (source) =>
  expect(outcome(compile(source), opaque(MARK))).toContain(MARK),
);
