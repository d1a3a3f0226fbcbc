import fc from 'fast-check';
import { expect, test } from 'vitest';
import { LONGEST_DURATION, toMilliseconds } from '../../src/core/duration.ts';
import { DefinitionError } from '../../src/dsl/diagnostic.ts';
import { readWorkflow } from '../../src/dsl/read/index.ts';
import { parseFile } from '../../src/dsl/read/parse.ts';
import { startNode } from '../support/command.ts';
import { scratchFolder } from '../support/folder.ts';

// jq's parser is fuzzed beside its other tests. For a longer search, set UNWIND_TEST_SEED and UNWIND_TEST_RUNS.
const search = {
  seed: Number(process.env.UNWIND_TEST_SEED ?? 1),
  numRuns: Number(process.env.UNWIND_TEST_RUNS ?? 1500),
};

const madeOf = (pieces, maxLength) =>
  fc
    .array(
      fc.oneof({ arbitrary: fc.constantFrom(...pieces), weight: 20 }, fc.string({ unit: 'binary', maxLength: 2 })),
      { maxLength },
    )
    .map((parts) => parts.join(''));

test('any value is a whole number of milliseconds, or a RangeError that says what a duration is', () => {
  const text = madeOf([...'PTYMWDHS.,- 019smhde', 'ms', 'PT', '1.5', '9'.repeat(40)], 7);
  const parts = fc.dictionary(
    fc.constantFrom('days', 'seconds', 'weeks', '__proto__'),
    fc.oneof(fc.double(), fc.jsonValue()),
  );
  const property = fc.property(fc.oneof(text, parts, fc.double(), fc.jsonValue()), (value) => {
    try {
      const milliseconds = toMilliseconds(value);
      return Number.isInteger(milliseconds) && milliseconds >= 0 && milliseconds <= LONGEST_DURATION;
    } catch (error) {
      return error instanceof RangeError && error.message.includes('duration');
    }
  });
  fc.assert(property, search);
});

test('any text around and inside ${ } is a workflow, or a mistake with a place in the file', () => {
  const pieces = [...'{}()[]"\'\\#,:-&*|>\n\t ', '${', '${ ', ' }', ': ', '\\(', '.a', '\r\n', '\n    ', 'b: '];
  const property = fc.property(madeOf(pieces, 14), (written) => {
    const text = `task:\n  set:\n    a: ${written}\n`;
    try {
      return readWorkflow(text, { file: 'fuzz.yaml' }).definition.name === 'fuzz';
    } catch (error) {
      if (!(error instanceof DefinitionError)) throw error;
      const lines = text.split(/\r\n|\r|\n/).length;
      return error.diagnostics.every(({ line, column }) => line >= 1 && line <= lines && column >= 1);
    }
  });
  fc.assert(property, search);
});

test('an expression is read whole, whether or not it is quoted', () => {
  const string = madeOf([...'{}()[]\'#,: "\\', '${', ': ', ' #'], 5).map((text) =>
    JSON.stringify(text).replace(/[^ -~]/g, ''),
  );
  const { term } = fc.letrec((tie) => ({
    term: fc.oneof(
      { maxDepth: 3 },
      string,
      fc.tuple(string, tie('term')).map(([key, value]) => `{${key}: ${value}}`),
      tie('term').map((inner) => `[${inner}, .a]`),
      tie('term').map((inner) => `"}: \\(${inner}) #"`),
    ),
  }));
  const property = fc.property(term, (source) => {
    const expression = `\${ ${source} }`;
    const { value } = parseFile(`a: ${expression} # note\nb: ${JSON.stringify(expression)}\n`, 'fuzz.yaml');
    expect(value).toEqual({ a: expression, b: expression });
  });
  fc.assert(property, { ...search, numRuns: search.numRuns / 3 });
});

test('input past each limit is refused by a process whose heap is capped at 160 MB', async () => {
  const tenOf = (level) => Array(10).fill(`*l${level}`).join(', ');
  const bomb = Array.from({ length: 30 }, (_, level) => `l${level + 1}: &l${level + 1} [${tenOf(level)}]`).join('\n');
  const set = (expression) => `a: { set: '\${ ${expression} }' }`;
  const { root } = scratchFolder({
    'size.yaml': `a: [${'1, '.repeat(4_000_000)}]`,
    'aliases.yaml': `l0: &l0 [x]\n${bomb}`,
    'brackets.yaml': `do: ${'['.repeat(900_000)}`,
    'dashes.yaml': `do:\n${'- '.repeat(400_000)}x`,
    'expression.yaml': set('('.repeat(400_000)),
    'doubling.yaml': set('reduce range(99) as $n ("x"; . + .)'),
    'sharing.yaml': set('{ a: (reduce range(99) as $n (1; [., .])) }'),
    'endless.yaml': set('[repeat(1)]'),
    'limits.mjs': `import { openEngine } from 'unwind';
      for (const name of process.argv.slice(2)) {
        const run = async (engine) => (await engine.start(name)).result().finally(() => engine.close());
        const error = await openEngine({ db: ':memory:', workflows: [name + '.yaml'] }).then(run).catch((error) => error);
        console.log(JSON.stringify(error.message.split('\\n')[0].slice(0, 200)));
      }`,
  });
  const expected = {
    size: /1000000 bytes/,
    aliases: /1000000 values/,
    brackets: /nested more than 200/,
    dashes: /nested more than 200/,
    expression: /nested/,
    doubling: /a string of more than/,
    sharing: /10000000 steps/,
    endless: /10000000 steps/,
  };
  const { stdout, stderr } = await startNode(['--max-old-space-size=160', 'limits.mjs', ...Object.keys(expected)], {
    cwd: root,
  }).result;
  expect(stderr).toBe('');
  expect(stdout.trim().split('\n')).toEqual(Object.values(expected).map((pattern) => expect.stringMatching(pattern)));
});
