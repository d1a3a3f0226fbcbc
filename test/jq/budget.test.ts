import { describe, expect, test } from 'vitest';
import { examples, failure, rows, run } from './helpers.ts';

const SHARED = 'reduce range(60) as $_ ("x" * 1000; [., .])';

describe('a runaway program ends', () => {
  const runaways = rows(String.raw`
    repeat(empty) => steps
    range(1e18) | empty => steps
    def f: f; f => steps
    "x" * 1e10 => characters
    "x" | until(false; . + .) => characters
    .[1e9] = 1 => MiB
    [range(1000)] | repeat(. + .) | empty => MiB
    ${SHARED} => steps
    ${SHARED} | error => steps
    ${SHARED} | tojson => characters
    ${SHARED} | . == [.[]] => steps
    ${SHARED} | flatten => steps
    "a" * 40 + "b" | test("^(a+)+$") => steps
    "a" * 1e6 | repeat(contains("a" * 1e4 + "b" + "a" * 1e4)) | empty => steps
    reduce range(2000) as $_ (1; [.]) => nested
    def f: 1 + f; f => recursed
    def f(g): [g, f(g)]; f(1) => recursed
    def f: "a" | sub("a"; f); f => recursed
    reduce range(2000) as $_ (1; [.]) | walk(.) | length => recursed
  `);
  test.each(runaways)('%s', (program, reason) => {
    expect(failure(program)).toMatchObject({ exhausted: true, message: expect.stringContaining(reason) });
  });
});

describe('a program cannot swallow the end of its budget', () => {
  test.each(['try X catch 1', 'X?', 'X // 1', '. as [$a] ?// $a | X', 'first(X?)', '.a |= X?'])('%s', (guard) => {
    for (const runaway of ['("x" * 1e10)', '(def f: [f]; f)']) {
      expect(failure(guard.replace('X', runaway)).exhausted).toBe(true);
    }
  });
});

test('each evaluation has a budget of its own', () => {
  expect(failure('.[1e9] = 1').exhausted).toBe(true);
  expect(run('[1]')).toEqual([[1]]);
});

examples(
  'honest work fits',
  String.raw`
  reduce range(1e4) as $i ([]; . + [$i]) | length => 10000
  reduce range(1e4) as $i ([]; [$i] + .) | length => 10000
  reduce range(1e4) as $i ({}; .["k\($i)"] = {$i}) | length => 10000
  reduce range(1e4) as $i ({}; . + {"k\($i)": (.absent? // $i)}) | length => 10000
  reduce range(1e4) as $i ({}; . * {all: {"k\($i)": 1}}) | .all | length => 10000
  reduce range(1e4) as $i ({}; if has("k\($i)") then . else setpath(["k\($i)"]; 1) end) | length => 10000
  reduce range(1e4) as $i (""; . + "0123456789") | length => 100000
  [range(1e4) | {id: .}] | .[].id += 1 | sort_by(-.id) | .[0].id => 10000
  [range(5000) | try (def f: error; f) catch 1] | add => 5000
`,
);
