import { expect, test } from 'vitest';
import { JqError, builtinNames, compile } from '../../src/jq/index.ts';
import { ENVIRONMENT, failure, run } from './helpers.ts';

test('variables lists the free variables only', () => {
  const { variables } = compile('1 as $bound | def f($p): $p + $a; [$bound, $ENV, $__loc__, {$b}, "\\($c)"]');
  expect([...variables]).toEqual(['a', 'b', 'c']);
});

test('a variable is asked for only when it is reached', () => {
  const asked: string[] = [];
  compile('if . then $yes else $no end').all(true, { ...ENVIRONMENT, variable: (name) => asked.push(name) });
  expect(asked).toEqual(['yes']);
});

test.each([new Error('plain'), new RangeError('range'), new JqError('inner')])(
  '%s from the environment passes through',
  (error) => {
    const variable = (): never => {
      throw error;
    };
    let caught: unknown;
    try {
      compile('try (. as [$a] ?// $a | $x?) catch 1').all(null, { ...ENVIRONMENT, variable });
    } catch (thrown) {
      caught = thrown;
    }
    expect(caught).toBe(error);
  },
);

test('the environment may run another program', () => {
  const variable = (name: string) => (name === 'a' ? run('$inner') : name);
  expect(compile('$a, $b').all(null, { ...ENVIRONMENT, variable })).toEqual([['<inner>'], 'b']);
});

test.each([
  ['$secrets', { variable: 'secrets', path: [] }],
  ['$secrets.a["b"]."c"', { variable: 'secrets', path: ['a', 'b', 'c'] }],
  ['$secrets[0]', undefined],
  ['$secrets.a + "x"', undefined],
  ['$ENV.HOME', undefined],
  ['.a', undefined],
])('the reference of %s', (source, reference) => {
  expect(compile(source).reference).toEqual(reference);
});

test.each([
  ['.a.output.x + .b', ['a.output.x', 'b']],
  ['.a | {x, y: .y.z}', ['a.x', 'a.y.z']],
  ['.items | map(.price)', ['items']],
  ['.items[0].id, "\\(.items)"', ['items']],
  ['select(.ok) | .later', ['ok']],
  ['.fresh = .old', ['old']],
  ['$x.a, .', []],
])('the input paths of %s', (source, paths) => {
  expect(compile(source).inputPaths.map((path) => path.join('.'))).toEqual(paths);
});

test('an uncaught error keeps its value', () => {
  expect(failure('error({code: 7})')).toMatchObject({
    value: { code: 7 },
    exhausted: false,
    message: '{"code":7} (not a string)',
  });
});

test('builtinNames has each public name once, without its arity', () => {
  expect(builtinNames().filter((name) => name.startsWith('range') || name.startsWith('_'))).toEqual(['range']);
});
