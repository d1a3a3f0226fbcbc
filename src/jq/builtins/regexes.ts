import { setMember } from '../../core/json.ts';
import type { Json, JsonObject } from '../../core/json.ts';
import { findMatches } from '../regex/matcher.ts';
import type { Spans } from '../regex/matcher.ts';
import { compileRegex } from '../regex/states.ts';
import { allocateArray, allocateObject, spend } from '../runtime/budget.ts';
import { collect, combinations, constant, generating } from '../runtime/filter.ts';
import type { Emit, Filter } from '../runtime/filter.ts';
import { raise } from '../runtime/signals.ts';
import { add } from '../values/arithmetic.ts';
import { reject } from '../values/describe.ts';
import { kindOf } from '../values/kinds.ts';
import { codePointLength } from '../values/text.ts';
import { generator, pure } from './define.ts';
import type { Builtin, Builtins } from './define.ts';

interface Found {
  text: string;
  names: (string | null)[];
  matches: Spans[];
}

const STEPS_PER_SEARCH = 8;

function search(text: Json, pattern: Json, flags: Json): Found {
  if (typeof text !== 'string') reject(text, 'cannot be matched, as it is not a string');
  if (typeof pattern !== 'string') reject(pattern, 'is not a string');
  const letters = flags ?? '';
  if (typeof letters !== 'string') reject(letters, 'is not a string');
  spend(STEPS_PER_SEARCH + letters.length);
  if (/[^gixnspl]/.test(letters)) raise(`${letters} is not a valid modifier string`);
  const has = (letter: string): boolean => letters.includes(letter);
  const regex = compileRegex(pattern, { i: has('i'), m: false, s: has('p'), x: has('x') });
  const matches = findMatches(regex, text, { global: has('g'), skipEmpty: has('n'), longest: has('l') });
  return { text, names: regex.names, matches };
}

/** The one-argument forms also take `[pattern, flags]`. */
function searchPacked(text: Json, packed: Json): Found {
  if (typeof packed === 'string') return search(text, packed, null);
  if (!Array.isArray(packed) || packed.length === 0) raise(`${kindOf(packed)} not a string or array`);
  return search(text, packed[0] ?? null, packed[1] ?? null);
}

const searchAll = (text: Json, pattern: Json, flags: Json = null): Found => search(text, pattern, add('g', flags));

function groupText({ text }: Found, spans: Spans, group: number): string | null {
  const start = spans[2 * group] ?? -1;
  return start < 0 ? null : text.slice(start, spans[2 * group + 1]);
}

function emitMatches(emit: Emit<Json>, found: Found): void {
  const { text, names } = found;
  // Offsets are converted from the previous one, so that a global search stays linear.
  let [units, codePoints] = [0, 0];
  const describeGroup = (spans: Spans, group: number): JsonObject => {
    allocateObject(4);
    const string = groupText(found, spans, group);
    if (string === null) return { offset: -1, string, length: 0 };
    const start = spans[2 * group] as number;
    codePoints += codePointLength(text.slice(units, start)) - codePointLength(text.slice(start, units));
    units = start;
    return { offset: codePoints, length: codePointLength(string), string };
  };
  for (const spans of found.matches) {
    const whole = describeGroup(spans, 0);
    whole.captures = names.map((name, position) => Object.assign(describeGroup(spans, position + 1), { name }));
    emit(whole);
  }
}

function namedGroups(found: Found, spans: Spans): JsonObject {
  const groups: JsonObject = {};
  allocateObject(found.names.length);
  found.names.forEach((name, position) => {
    if (name !== null) setMember(groups, name, groupText(found, spans, position + 1));
  });
  return groups;
}

function emitCaptures(emit: Emit<Json>, found: Found): void {
  for (const spans of found.matches) emit(namedGroups(found, spans));
}

function scan(emit: Emit<Json>, text: Json, pattern: Json, flags?: Json): void {
  const found = searchAll(text, pattern, flags);
  for (const spans of found.matches) {
    allocateArray(found.names.length);
    const groups = found.names.map((_name, position) => groupText(found, spans, position + 1));
    emit(groups.length > 0 ? groups : groupText(found, spans, 0));
  }
}

/** The text before, between and after the matches. */
function gaps({ text, matches }: Found): string[] {
  allocateArray(matches.length);
  const gapBefore = (position: number): string => text.slice(matches[position - 1]?.[1] ?? 0, matches[position]?.[0]);
  return Array.from({ length: matches.length + 1 }, (_gap, position) => gapBefore(position));
}

const splits = generator((emit, text, pattern, flags) => {
  for (const gap of gaps(searchAll(text, pattern, flags))) emit(gap);
});

/** Result number n takes output number n of the replacement, at every match. */
function substitution(find: typeof search): Builtin {
  return (pattern, replacement, flags: Filter = constant(null)) =>
    generating((input, frame, emit) =>
      combinations([pattern, flags], input, frame, ([source = null, letters = null]) => {
        const found = find(input, source, letters);
        const between = gaps(found);
        const results: Json[] = [];
        found.matches.forEach((spans, position) => {
          collect(replacement, namedGroups(found, spans), frame).forEach((insert, variant) => {
            results[variant] = add(results[variant] ?? null, add(between[position] as string, insert));
          });
        });
        if (results.length === 0) emit(input);
        for (const result of results) emit(add(result, between.at(-1) as string));
      }),
    );
}

/** Flags vary slowest in `match` and `capture`, as they do in `test`. */
function withFlags(report: (emit: Emit<Json>, found: Found) => void): Builtin {
  const build = generator((emit, text, flags, pattern) => report(emit, search(text, pattern, flags)));
  return (pattern, flags) => build(flags, pattern);
}

export const REGEXES: Builtins = {
  'test/1': pure((text, packed) => searchPacked(text, packed).matches.length > 0),
  'test/2': pure((text, pattern, flags) => search(text, pattern, flags).matches.length > 0),
  'match/1': generator((emit, text, packed) => emitMatches(emit, searchPacked(text, packed))),
  'match/2': withFlags(emitMatches),
  'capture/1': generator((emit, text, packed) => emitCaptures(emit, searchPacked(text, packed))),
  'capture/2': withFlags(emitCaptures),
  'scan/1': generator(scan),
  'scan/2': generator(scan),
  'split/2': pure((text, pattern, flags) => gaps(searchAll(text, pattern, flags))),
  'splits/1': splits,
  'splits/2': splits,
  'sub/2': substitution(search),
  'sub/3': substitution(search),
  'gsub/2': substitution(searchAll),
  'gsub/3': substitution(searchAll),
};
