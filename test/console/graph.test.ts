import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { graphOf } from '../../src/dsl/graph/file.ts';
import { toMermaid } from '../../src/dsl/graph/mermaid.ts';
import { unwind } from '../support/command.ts';
import { file, play } from '../support/engine.ts';
import { PROJECT, scratchFolder } from '../support/folder.ts';
import { permanent } from '../support/steps.ts';

function edgesOf(text) {
  const { nodes, edges } = graphOf(parse(text));
  const name = (id) => nodes.find((node) => node.id === id).name;
  return edges.map(({ from, to, kind, label }) => `${name(from)} ${label ?? kind} ${name(to)}`);
}

test('the undo path runs backwards, and stops at a point of no return', () => {
  const edges = edgesOf(`do:
    - hold: { call: a, undo: [release: { call: b }] }
    - pay: { call: a, undo: { after: attempt, do: [refund: { call: b }, tell: { call: b }] } }
    - issue: { call: a, commit: true }
    - mail: { call: a, undo: [retract: { call: b }] }`);
  expect(edges.filter((edge) => edge.includes(' undo '))).toEqual(['refund undo tell', 'tell undo release']);
  expect(edges.filter((edge) => edge.includes('undone-by'))).toEqual([
    'hold undone-by release',
    'pay undone-by refund',
    'mail undone-by retract',
  ]);
});

test('edges follow switches, loops, forks, conditions and `then`', () => {
  expect(
    edgesOf(`do:
      - pick: { switch: [big: { when: .big, then: both }, none: { when: .none, then: end }] }
      - each:
          for: { in: .items }
          do:
            - stop: { if: .last, set: {}, then: exit }
            - work: { call: a }
      - both: { fork: { branches: [left: { call: a }, right: { call: a, then: end }] } }
      - again: { wait: 1s, then: pick }`),
  ).toEqual([
    'start forward pick',
    ...['pick big both', 'pick none end', 'pick otherwise each'],
    ...['each each stop', 'each done both', 'stop forward each', 'stop skipped work', 'work forward each'],
    ...['both forward left', 'both forward right', 'left forward again', 'right forward end'],
    'again forward pick',
  ]);
});

test('a handler is drawn only if it handles the error, and goes on only if it does not pass it on', () => {
  expect(
    edgesOf(
      file(`do:
      - one: { try: [a: { call: a }], catch: { retry: { delay: 1s } } }
      - two: { try: [b: { call: a }], catch: { errors: { with: { status: 503 } }, do: [note: { call: a }], rethrow: true } }
      - three: { try: [c: { raise: { error: { type: Oops } } }], catch: { errors: { with: { type: Oops } } } }`),
    ),
  ).toEqual([
    ...['start forward one', 'one forward a', 'a forward two'],
    ...['two forward b', 'two on 503 note', 'b forward three'],
    ...['three forward c', 'three on Oops end'],
  ]);
});

test('a kind of task that is not known is drawn by its name', () => {
  const { nodes } = graphOf(parse('do: [beam: { if: .ready, teleport: { to: mars } }, go: { run: { shell: {} } }]'));
  expect(nodes.map(({ detail }) => detail)).toEqual(['', 'teleport (conditional)', 'run shell', '']);
});

test.each([
  file(`
use: { functions: { a/b: { do: [inner: { call: ok, undo: [back: { call: ok }] }] } } }
do:
  - first~/: { call: a/b }
  - each: { for: { in: '[1]' }, do: [same: { call: ok }, same: { fork: { branches: [left: { call: ok }] } }] }
  - guard: { try: [bad: { call: bad }], catch: { do: [mend: { call: ok, undo: { do: [unmend: { call: ok }] } }] } }
  - last: { call: bad }`),
  `timeout: { after: 1h }
short: { try: { call: bad }, catch: { errors: { one: [{ with: { status: 422 }, do: [mend: { call: ok }] }] } } }`,
])('a node has the id that a run gives its task (%#)', async (text) => {
  const { tasks, attempts } = await play(text, { replies: { ok: [{}], bad: [permanent()] } });
  const ran = new Set([...tasks, ...attempts].map(({ task }) => task));
  const drawn = graphOf(parse(text)).nodes.filter(
    ({ id, kind }) => id.startsWith('/') && (ran.has(id) || kind !== 'do'),
  );
  expect(new Set(drawn.map(({ id }) => id))).toEqual(ran);
});

test('every edge of every example joins two of its nodes', () => {
  const names = readdirSync(join(PROJECT, 'examples'), { recursive: true }).filter((name) => name.endsWith('.yaml'));
  expect(names.length).toBeGreaterThan(3);
  for (const name of names) {
    const { nodes, edges } = graphOf(parse(readFileSync(join(PROJECT, 'examples', name), 'utf8')));
    expect(new Set(edges.flatMap(({ from, to }) => [from, to]))).toEqual(new Set(nodes.map(({ id }) => id)));
  }
});

test("a task's name cannot break out of its Mermaid label", () => {
  const name = '"]\nclick n1 call x() <b>`$$`</b> %%{init}%% #1;';
  const [, , line, ...rest] = toMermaid(graphOf({ do: [{ [name]: { set: {} } }] })).split('\n');
  expect(rest).toHaveLength(3);
  const [, label] = /^ {2}n1\["([\w ()#;]+)<br>set"\]$/.exec(line);
  expect(label.replace(/#(\d+);/g, (_, code) => String.fromCodePoint(code))).toBe(name.replace('\n', ' '));
});

test('`unwind graph` prints a file, and refuses code and mistakes', async () => {
  const { root } = scratchFolder({
    'pay.yaml': file('do: [charge: { call: charge, with: { key: hunter2 }, undo: [refund: { call: refund }] }]'),
    'wrong.yaml': file('do: [charge: { call: charge, then: nowhere }]'),
  });
  const [good, wrong, code] = await Promise.all(
    ['pay.yaml', 'wrong.yaml', 'pay.ts'].map((name) => unwind(['graph', name], { cwd: root })),
  );
  expect(good.stdout).toBe(`flowchart TD
  n0(["start"])
  n1["charge<br>call charge"]
  n2["refund<br>call refund"]:::undo
  n3(["end"])
  n0 --> n1
  n1 --> n3
  n1 -.-|"undo"| n2
  classDef undo stroke:#8250df,stroke-dasharray:4
  linkStyle 2 stroke:#8250df
`);
  expect(wrong).toMatchObject({ exit: 2, stdout: '', stderr: expect.stringContaining('wrong.yaml:2:') });
  expect(code).toMatchObject({ exit: 2, stderr: expect.stringContaining('no graph until it runs') });
});
