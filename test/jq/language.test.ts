import { examples } from './helpers.ts';

examples(
  'access',
  String.raw`
  {a: {b: [5, 6, 7]}} | .a.b[1], ."a"["b"][-1], .a.b.[9], .x.y => 6, 7, null, null
  [5, 6, 7] | .[1:], .[:-2], .[0.5:1.2], .[2:1] => [6, 7], [5], [5, 6], []
  "a😀bc" | .[1:3], length => "😀b", 4
  [4, 5, 4, 5] | .[[4, 5]] => [0, 2]
  3 | .a?, .[]?, .[1:]? =>
  3 | .a.b? => error: Cannot index number with string ("a")
  null | .[] => error: Cannot iterate over null (null)
  {a: [1]} | [..] => [{"a": [1]}, [1], 1]
  3 | .a?//4 => 4
`,
);

examples(
  'construction',
  String.raw`
  {p: 1, "q r": 2} | 3 as $s | {p, "q r", $s, if: 4, "t\(1)": 5} => {"p": 1, "q r": 2, "s": 3, "if": 4, "t1": 5}
  {("a", "b"): (1, 2)} => {"a": 1}, {"a": 2}, {"b": 1}, {"b": 2}
  {a: 1 + 2 | -., b: null // 4} => {"a": -3, "b": 4}
  1 | {(.): 2} => error: Cannot use number (1) as object key
  "\(1, 2)-\("x", [null])" => "1-x", "2-x", "1-[null]", "2-[null]"
  "\("in\("ner")")\t\u00e9\ud83d\ude00" => "inner\té😀"
  $__loc__ # a comment => {"file": "<top-level>", "line": 1}
`,
);

examples(
  'operators',
  String.raw`
  2 + 3 * 4 - 10 / 5 % 3, -7 % 3, 7.9 % 2.9 => 12, -1, 1
  (1, 2) + (10, 20) => 11, 12, 21, 22
  null + 1, "a" + "b", [1] + [2], {a: 1} + {a: 2} => 1, "ab", [1, 2], {"a": 2}
  [1, [2], "x", 1] - [1, [2]], "ab" * 2, "ab" * -1, "a-b" / "-" => ["x"], "abab", null, ["a", "b"]
  {a: {b: 1, c: 2}} * {a: {c: 3}} => {"a": {"b": 1, "c": 3}}
  1 / 0 => error: number (1) and number (0) cannot be divided because the divisor is zero
  "x" * 40 + 1 => error: string ("xxxxxxxxxxxxxxxxxxxxxxxx...") and number (1) cannot be added
  [{}, [], "", 0, true, false, null] | sort => [null, false, true, 0, "", [], {}]
  "\uffff" < "😀", {a: 2} < {b: 1}, {a: 1, b: 2} == {b: 2, a: 1}, nan < 0, nan == nan => true, true, true, true, false
  false and error, 1 or error, ((true, false) and 1) => false, true, true, false
  (null, 1, false, 2) // 3, (empty // 4) => 1, 2, 4
  error("kept") // 1 => error: kept
`,
);

examples(
  'control',
  String.raw`
  (1, 2, 3) | if . == 1 then "a" elif . == 2 then "b" end => "a", "b", 3
  try (1, error({a: 2}), 3) catch .a => 1, 2
  try error(null) catch [.] => [null]
  (try (1, 2) catch "inner") | error("later") => error: later
  label $a | (label $b | 1, break $b, 2), 3, break $a, 4 => 1, 3
  label $a | try break $a catch "caught" =>
  reduce (1, 2, 3) as $n (0, 100; . + $n) => 6, 106
  reduce 1 as $n (0; empty), reduce 1 as $n (0; 5, 6) => null, 6
  foreach ([1, 2], [3, 4]) as [$a, $b] (0; . + $a; [., $b]) => [1, 2], [4, 4]
`,
);

examples(
  'names',
  String.raw`
  {a: [1, {b: 2}], c: 3} as {$a: [$x, {$b}], ("c", "d"): $y} | [$a[0], $x, $b, $y] => [1, 1, 2, 3], [1, 1, 2, null]
  ([1], {a: 2}, 3) as [$x] ?// {a: $y} ?// $z | [$x, $y, $z] => [1, null, null], [null, 2, null], [null, null, 3]
  [1] as [$x] ?// $y | if $x then error else $y end => [1]
  1 as $x | def f: $x; 2 as $x | f, $x => 1, 2
  def twice(f): f | f; 3 | twice(. * .) => 81
  def f($a; $b): [$a, $b, a]; f(1, 2; 3) => [1, 3, 1, 2], [2, 3, 1, 2]
  def f: 1; def f(x): 2; def length: 3; f, f(0), length => 1, 2, 3
  def sum: if . == 0 then 0 else . + (. - 1 | sum) end; 300 | sum => 45150
  def count: if . < 50000 then (. + 1) as $n | $n | count else . end; 0 | count => 50000
  def from: ., (. + 1 | from); last(limit(20000; 1 | from)) => 20000
`,
);

examples(
  'paths and assignment',
  String.raw`
  {a: [1]} | path(.a[0], .b.c, .a[1:], (.x // .a)) => ["a", 0], ["b", "c"], ["a", {"start": 1, "end": null}], ["a"]
  1 | path(1) => error: Invalid path expression with result 1
  path([1] | .[]) => error: Invalid path expression near attempt to iterate through [1]
  .a[2].b = 1 => {"a": [null, null, {"b": 1}]}
  {a: 1} | .b = (.a, 2) => {"a": 1, "b": 1}, {"a": 1, "b": 2}
  [1, 2, 3, 4] | .[] |= select(. > 2) => [3, 4]
  [1, null] | .[] //= 5 | .[] += 1 | .[0] *= 4 | .[1] -= .[0] => [8, -2]
  [1, 2, 3] | .[1:] = [0], (.[:2] |= reverse) => [1, 0], [2, 1, 3]
  [] | .[-1] = 0 => error: Out of bounds negative array index
  [0, [1, 2], 3, 4] | del(.[0], .[1][0], .[-1:]), del(.[1], .[1][0]) => [[2], 3], [0, 3, 4]
  {a: {b: 1, c: 2}} | pick(.a.b, .d), [paths(numbers)] => {"a": {"b": 1}, "d": null}, [["a", "b"], ["a", "c"]]
  setpath(["a", 1]; 2) | ., getpath(["a", 1]), delpaths([["a", 0]]) => {"a": [null, 2]}, 2, {"a": [2]}
  reduce (1, 2) as $n ({}; .a += [$n] | .["b\($n)"] = .a) => {"a": [1, 2], "b1": [1], "b2": [1, 2]}
  reduce (1, 2) as $n ([]; . + [.]) => [[], [[]]]
`,
);

examples(
  'keys that JavaScript objects inherit',
  String.raw`
  {} | .__proto__, .constructor, has("toString") => null, null, false
  {__proto__: {a: 1}} | .a, keys, (. + {}), (. * .) => null, ["__proto__"], {"__proto__": {"a": 1}}, {"__proto__": {"a": 1}}
  .__proto__.polluted = 1 | tojson, {}.polluted => "{\"__proto__\":{\"polluted\":1}}", null
  "{\"__proto__\":1}" | fromjson | with_entries(.), walk(.), del(.a) | keys[] => "__proto__", "__proto__", "__proto__"
  ["__proto__"] | INDEX(.), (.[0] | capture("(?<__proto__>.)")) | keys[] => "__proto__", "__proto__"
`,
);
