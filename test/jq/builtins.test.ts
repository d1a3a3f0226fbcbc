import { examples } from './helpers.ts';

examples(
  'conversions',
  String.raw`
  (null, -2, "é😀", [1], {a: 1}) | length => 0, 2, 2, 1, 1
  [1e16, 125e15, 1e-5, 0.0001, infinite, nan, "\u007f"] | tojson => "[1e+16,125000000000000000,1e-05,0.0001,1.7976931348623157e+308,null,\"\\u007f\"]"
  ("1.5", ".5", "-1e2" | tonumber), ("true" | toboolean) => 1.5, 0.5, -100, true
  (" 1", "0x10", "" | tonumber?), ("yes" | toboolean?) =>
  " {\"a\": [1, {}, [], \"\\n\"], \"b\": null} " | fromjson => {"a": [1, {}, [], "\n"], "b": null}
  "", "[1,]", "{\"a\"}", "1 2", "[1", "\"a", "{,}", "[1}", "tru" | fromjson? =>
  (1, [2]) | toarray => [1], [2]
  [null, true, 1, "a", [], {}] | map(scalars), map(iterables | type) => [null, true, 1, "a"], ["array", "object"]
  reduce range(9000) as $_ (1; [.]) | . == (tojson | fromjson), contains(.), flatten => true, true, [1]
  reduce range(10002) as $_ (1; [.]) | . < . => error: Comparison too deep
`,
);

examples(
  'the host',
  String.raw`
  env, $ENV, [inputs], input_filename, now => {}, {}, [], null, 1700000000.5
  input => error: No more inputs
  1 | debug, debug("note"), stderr => 1, 1, 1
`,
);

examples(
  'generators',
  String.raw`
  [range(2)], [range(1; 3)], [range(5; 0; -2)], [range(0; 1; 0)] => [0, 1], [1, 2], [5, 3, 1], []
  [limit(2; 1, 2, error)], [limit(0; error)], [skip(1; 4, 5)], nth(1; 4, 5, error) => [1, 2], [], [5], 5
  limit(-1; 1) => error: limit doesn't support negative count
  first(range(1e18)), last(1, 2), last(empty), isempty(1, error) => 0, 2, false
  1 | [while(. < 5; . * 2)], until(. > 5; . * 2), [limit(2; repeat(. + 1))] => [1, 2, 4], 8, [2, 2]
  0 | until(. == 20000; . + 1 | numbers) => 20000
  0 | [limit(3; recurse(range(1e18)))] => [0, 0, 0]
  0 | [try recurse(if . < 50 then . + 1 else (-1, error("end")) end; . >= 0) catch .][-2:] => [50, "end"]
  [1, null] | any, all, any(. == 2), all(1, 2; . > 0), (1 | IN(2, 1)) => true, false, false, true, true
  {a: [1, 2], b: 1} | walk(if . == 1 then empty else . end) => {"a": [2]}
`,
);

examples(
  'collections',
  String.raw`
  ([1, 2], ["a", "b"], [[1], [2]], [{a: 1}, {b: 2}], [] | add), add(1, 2) => 3, "ab", [1, 2], {"a": 1, "b": 2}, null, 3
  ["bb", "a", "cc"] | sort_by(length), group_by(length), unique_by(length) => ["a", "bb", "cc"], [["a"], ["bb", "cc"]], ["a", "bb"]
  ["bb", "a", "cc"] | min, max_by(length), reverse, (sort | bsearch("bb", "c")) => "a", "cc", ["cc", "a", "bb"], 1, -3
  [1, [2, [3]]] | flatten, flatten(1) => [1, 2, 3], [1, 2, [3]]
  [[1, 2], [3]] | transpose, [combinations] => [[1, 3], [2, null]], [[1, 3], [2, 3]]
  [0, 1] | [combinations(2)] => [[0, 0], [0, 1], [1, 0], [1, 1]]
  {a: ["xyz", 1]} | contains({a: ["y"]}), contains({b: 1}), inside({a: [1, "wxyz"]}) => true, false, true
  {b: 1, a: 2} | keys, keys_unsorted, map_values(. + 1), to_entries[0] => ["a", "b"], ["b", "a"], {"b": 2, "a": 3}, {"key": "b", "value": 1}
  [{name: "a", value: false}, {Key: "b", Value: 2}] | from_entries => {"a": false, "b": 2}
  [{id: 1}] | INDEX(.id) as $t | JOIN($t; .id | tostring) => [[{"id": 1}, {"id": 1}]]
  {a: [1], b: {}} | [tostream] => [[["a", 0], 1], [["a", 0]], [["b"], {}], [["b"]]]
  {a: [1], b: [2]} as $v | fromstream(1 | truncate_stream($v | tostream)) => [1], [2]
`,
);

examples(
  'strings',
  String.raw`
  "abab" | ltrimstr("ab"), rtrimstr("b"), trimstr("ab"), startswith("b"), endswith("b") => "ab", "aba", "", false, true
  " \u0085a\ufeff " | trim, ltrim => "a\ufeff", "a\ufeff "
  "aÉz" | ascii_upcase, ascii_downcase, utf8bytelength => "AÉZ", "aÉz", 4
  "a😀" | explode, (explode | implode), split("") => [97, 128512], "a😀", ["a", "😀"]
  "😀aaa" | indices("aa"), index("a"), rindex("a"), split("aa") => [1, 2], 1, 3, ["😀", "a"]
  "ab" * 42 + "c" | indices("ab" * 40), index("ab" * 40 + "c"), contains("ab" * 40 + "b") => [0, 2, 4], 4, false
  ["a", 1, null, true] | join("-") => "a-1--true"
  [1, "a\"\t'", null] | @csv, @tsv, @sh => "1,\"a\"\"\t'\",", "1\ta\"\\t'\t", "1 'a\"\t'\\''' null"
  "<é &!" | @html, @uri, (@uri | @urid), @uri "?q=\(1, "/")" => "&lt;é &amp;!", "%3C%C3%A9%20%26%21", "<é &!", "?q=1", "?q=%2F"
  "é!?!" | @base64, @base32, (@base64 | @base64d), (format("base32") | @base32d) => "w6khPyE=", "YOUSCPZB", "é!?!", "é!?!"
  "a*" | @base64d => error: string ("a*") is not valid base64 data
  "%zz" | @urid => error: string ("%zz") is not a valid uri encoding
`,
);

examples(
  'numbers',
  String.raw`
  -2.5 | floor, ceil, round, rint, trunc, abs, fabs => -3, -2, -3, -2, -2, 2.5, 2.5
  pow(2; 10), (9 | sqrt), (-5 | exp10), fmod(7; 4), remainder(7; 4), ldexp(3; 2) => 1024, 3, 1e-5, 3, -1, 12
  12.5 | frexp, modf, logb, significand => [0.78125, 4], [0.5, 12], 3, 1.5625
  nextafter(1; 2), fmax(nan; 1), (5 | tgamma) => 1.0000000000000002, 1, 24
  (0.5 | tgamma, erf), (3 | erfc), (1 | j0, y1) | . * 1e8 | round => 177245385, 52049988, 2209, 76519769, -78121282
  "1" | floor => error: string ("1") number required
`,
);

examples(
  'dates',
  String.raw`
  1e9 + 0.5 | gmtime, localtime[3], todate => [2001, 8, 9, 1, 46, 40.5, 0, 251], 1, "2001-09-09T01:46:40Z"
  "2001-09-09T01:46:40Z" | fromdate => 1e9
  1e9 | strflocaltime("%a %-d %B %y, %I%p %Z; %j %G-W%V %%") => "Sun 9 September 01, 01AM UTC; 252 2001-W36 %"
  "29 feb 2024 3:04 PM" | strptime("%d %b %Y %I:%M %p") => [2024, 1, 29, 15, 4, 0, 4, 59]
  [2023, 12, 1] | mktime | todate => "2024-01-01T00:00:00Z"
  "2024-13" | strptime("%Y-%m") => error: date "2024-13" does not match format "%Y-%m"
  1e300 | todate => error: the time is outside the range of dates
`,
);

examples(
  'regular expressions',
  String.raw`
  "😀ab" | match("(?<x>a)(z)?") | .offset, .captures[] => 1, {"offset": 1, "length": 1, "string": "a", "name": "x"}, {"offset": -1, "length": 0, "string": null, "name": null}
  "A\nb" | test("a"), test(["a", "i"]), test("A.b"), test("A.b"; "p"), test("^b"), test("(?m)^b") => false, true, false, true, false, true
  "k=v" | capture("(?<key> \\w+ ) = # comment"; "x") => {"key": "k"}
  "a1é22" | [scan("\\d+")], [scan("(\\p{L})(\\d)")], split("[[:digit:]]+"; null) => ["1", "22"], [["a", "1"], ["é", "2"]], ["a", "é", ""]
  "ab" | sub("(?<c>.)"; .c + .c), gsub(""; "-"), [gsub("."; "x", "y")], gsub("z"; "") => "aab", "-a-b-", ["xx", "yy"], "ab"
  "aab" | [match("a+?", "a{2}", "(a)\\1", "(?<=a)b", "a(?!a).", "a\\Kb").string] => ["a", "aa", "aa", "b", "ab", "b"]
  "aab" | test("a++a"), test("(?>a|aa)b$"), test("(a*)*c"), match("a|aab"; "l").string, [match("b*"; "gn").offset] => false, true, false, "aab", [2]
  "é-" * 30000 | test("^(é|-)*$") => true
  "a" | test("(") => error: Regex failure: end pattern with unmatched parenthesis
  "a" | test("(" * 5000) => error: Regex failure: parse depth limit over
  "a" | test("(a{999}){999}") => error: Regex failure: the pattern or one of its repeat counts is too big
  "a" | test("a"; "q") => error: q is not a valid modifier string
`,
);
