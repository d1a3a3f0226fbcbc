// Generators of jq programs and inputs. They leave out what changed between the oracle's jq 1.7.1 and 1.8.
import fc from 'fast-check';
import type { Json } from '../../src/core/json.ts';

const key = fc.constantFrom('a', 'b', 'c', '__proto__', 'constructor');
const scalar = fc.constantFrom<Json>(null, true, false, 0, 1, 2, -1, 1.5, '', 'a', 'b', 'ab', 'a,b', 'é😀');

export const { input: inputs } = fc.letrec<{ value: Json; input: Json }>((tie) => ({
  value: fc.oneof({ maxDepth: 2 }, scalar, tie('input')),
  input: fc.oneof(
    fc.array(tie('value'), { maxLength: 3 }),
    fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map((entries): Json => Object.fromEntries(entries)),
  ),
}));

const list = (text: string): string[] => text.trim().split(/\s*¦\s*/);

const STEPS = list(`
  . ¦ .a ¦ .b ¦ .a? ¦ .__proto__? ¦ .constructor? ¦ .[0] ¦ .[1]? ¦ .[-1]? ¦ .[] ¦ .[]? ¦ .[]? ¦ .[1:]? ¦ .[:1]? ¦ .. ¦
  empty ¦ arrays ¦ objects ¦ scalars ¦ numbers ¦ strings ¦ values ¦ first ¦ getpath(["a", "b"])`);

const LEAVES = list(`
  null ¦ true ¦ false ¦ 0 ¦ 1 ¦ 2 ¦ 2.5 ¦ "a" ¦ "b" ¦ [] ¦ {} ¦ [1, [2]] ¦ {a: {b: 1}} ¦ $x ¦ $x ¦ $y ¦ f ¦ range(3) ¦
  length ¦ type ¦ not ¦ keys ¦ add ¦ any ¦ all ¦ sort ¦ unique ¦ min ¦ max ¦ flatten ¦ tojson ¦ tostring ¦ to_entries ¦
  paths ¦ tostream ¦ error ¦ explode ¦ ascii_upcase ¦ floor ¦ transpose ¦ @csv ¦ @tsv ¦ @sh ¦ @base64 ¦ @uri ¦
  join("-") ¦ split(",") ¦ (tojson | fromjson) ¦ fromstream(tostream) ¦ (arrays | reverse) ¦ with_entries(.) ¦
  test("a|b") ¦ sub("(?<c>.)"; "\\(.c)!") ¦ startswith("a") ¦ (arrays | indices(1))`);

/** `E` stands for any expression and `P` for a path expression. */
const PATH_FORMS = list(`
  P | P ¦ P, P ¦ P // P ¦ P? ¦ select(E) ¦ if E then P else P end ¦ first(P) ¦ limit(2; P) ¦ E as $x | P`);

const FORMS = list(`
  E | E ¦ E | E ¦ E | E ¦ E, E ¦ E, E ¦ [E] ¦ [E] ¦ E? ¦ E? ¦ E + E ¦ E + E ¦ E - E ¦ (E | objects) * (E | objects) ¦
  E / E ¦ E % E ¦ E == E ¦ E < E ¦ E >= E ¦ E and E ¦ E or E ¦ E // E ¦ {a: E, b: E} ¦ {(E | tostring): E} ¦
  "<\\(E)\\(E)>" ¦ E[E | scalars] ¦ if E then E else E end ¦ if E then E end ¦ try E catch "caught" ¦
  E as $x | E ¦ E as [$x, $y] | E ¦ E as {a: $x, $y} | E ¦ [E as [$x] ?// {a: $x} ?// $x | E] ¦
  reduce E as $x (first(E); E) ¦ foreach E as $x (first(E); E; E) ¦ label $out | E, break $out, E ¦
  def f: E; E ¦ def g(f): E; g(E) ¦ def g($x; $y): E; g(E; E) ¦ map(E) ¦ map_values(E) ¦ select(E) ¦ first(E) ¦
  limit(2; E) ¦ isempty(E) ¦ any(E; E) ¦ all(E; E) ¦ has(E) ¦ contains(E) ¦ IN(E) ¦ walk(E) ¦ [paths(E)] ¦
  arrays | sort_by(E) ¦ arrays | group_by(E) ¦ arrays | unique_by(E) ¦ arrays | max_by(E) ¦
  path(P) ¦ del(P) ¦ pick(P) ¦ P = E ¦ P = E ¦ P |= E ¦ P |= E ¦ P += E ¦ P //= E`);

/** Bodies for `reduce` that change the state in place while keeping references to it. */
const EDIT_FORMS = list(`
  U | U ¦ U | U ¦ U | U ¦ S = V ¦ S = V ¦ S += V ¦ S |= U ¦ S //= V ¦ . + V ¦ V + . ¦ V ¦ V as $y | U ¦
  if $x == 1 then U else U end ¦ setpath(["a", "b"]; V) ¦ def g($y): U; g(V) ¦ try U catch "caught" ¦ . * V ¦ U, U ¦ U + V ¦ if V then U end`);
const EDIT_LEAVES = list(`. ¦ .a.b = $x ¦ .c += [$x] ¦ .b = $y ¦ . + {b: {a: $x}} ¦ .a.c += [$x]`);
const SLOTS = list(`.a ¦ .b ¦ .c ¦ .a.b ¦ .b.a ¦ .a.c ¦ (.a, .b) ¦ .c[0] ¦ .c[1:]`);
const VALUES = list(
  `. ¦ .a ¦ .b ¦ .c ¦ [.] ¦ [.c] ¦ {a: .} ¦ {b: .a} ¦ {c} ¦ $x ¦ $y ¦ [$x] ¦ {a: {b: $x}} ¦ .a? ¦ .a, .c ¦ .[]? ¦ empty`,
);

const GRAMMAR: Record<string, { leaves: string[]; forms: string[] }> = {
  E: { leaves: [...STEPS, ...STEPS, ...LEAVES], forms: FORMS },
  P: { leaves: STEPS, forms: PATH_FORMS },
  U: { leaves: EDIT_LEAVES, forms: EDIT_FORMS },
  S: { leaves: SLOTS, forms: SLOTS },
  V: { leaves: VALUES, forms: VALUES },
};

/** Expands a template, taking one number for each choice; smaller numbers and fewer of them give simpler programs. */
function expand(template: string, depth: number, choices: number[]): string {
  return template.replace(/\b[EPUSV]\b/g, (symbol) => {
    const { leaves, forms } = GRAMMAR[symbol] ?? { leaves: [], forms: [] };
    const choice = choices.pop() ?? 0;
    const options = depth > 0 && choice % 5 > 0 ? forms : leaves;
    return `(${expand(options[Math.floor(choice / 5) % options.length] ?? '.', depth - 1, choices)})`;
  });
}

const programsLike = (template: string): fc.Arbitrary<string> =>
  fc
    .array(fc.noBias(fc.nat(1_000_000)), { minLength: 40, maxLength: 40 })
    .map((choices) => `. as $x | {} as $y | def f: .[]?; ${expand(template, 3, [...choices])}`);

export const programs = programsLike('E');
export const accumulations = programsLike('reduce range(3) as $x ({a: {}, c: []}; U | U)');
