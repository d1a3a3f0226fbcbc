import { copyJson, isObject, type Json, setMember } from '../../../core/json.ts';
import { textsMatching } from './pattern-samples.ts';

// Not every schema has a form in JSON Schema, and a refinement has none. But every schema says where a value is wrong,
// so a made-up input is mended one field at a time.

export interface Issue {
  path: (string | number)[];
  message: string;
}

export type Check = (input: Json) => Promise<Issue[]>;

const MOST_CHANGES = 100;
const MOST_REASONS = 5;
const LONGEST_TEXT = 1000;

const COMMON: Json[] = [
  ...['some-text', 1, 1000, true, {}, ['some-text'], 'user@example.com', '00000000-0000-4000-8000-000000000000'],
  ...['2030-01-02T00:00:00Z', '2031-01-02T00:00:00Z', '2030-01-02', 'https://example.com/', 'EUR', 'US', '1', [], null],
];

const valueAt = (whole: Json | undefined, path: Issue['path']) =>
  path.reduce((inner, key) => (inner as Record<string, Json> | null | undefined)?.[key], whole);

function withValue(whole: Json | undefined, [key, ...rest]: Issue['path'], value: Json | undefined): Json | undefined {
  if (key === undefined) return value;
  const inner = withValue(valueAt(whole, [key]), rest, value);
  if (Array.isArray(whole)) return Object.assign([...whole], { [key]: inner ?? null });
  const changed = isObject(whole) ? { ...whole } : {};
  if (inner === undefined) delete changed[key];
  else setMember(changed, String(key), inner);
  return changed;
}

/** A message often quotes the values that are allowed or the keys that are not, and gives its bounds or its pattern. */
function candidatesFor({ message }: Issue, wrong: Json | undefined): (Json | undefined)[] {
  const quoted = Array.from(message.matchAll(/(["'])(.*?)\1/g), ([, , text]) => text!);
  const numbers = Array.from(message.matchAll(/-?\d+(?:\.\d+)?/g), Number);
  const pattern = /\/(.+)\//.exec(message)?.[1];
  const lengths = numbers.filter((number) => Number.isInteger(number) && number > 0 && number <= LONGEST_TEXT);
  return [
    ...(isObject(wrong) ? [Object.fromEntries(Object.entries(wrong).filter(([key]) => !quoted.includes(key)))] : []),
    ...COMMON.slice(0, 2),
    ...(pattern ? textsMatching(pattern) : []),
    ...quoted.flatMap((text) => [text, `${text}1`]),
    ...numbers.flatMap((number) => [number, number + 1, number - 1]),
    // Emptying an object would hide its issue behind those of its missing members.
    ...COMMON.slice(2).filter((value) => !(isObject(value) && isObject(wrong))),
    ...lengths.flatMap((length) => ['A'.repeat(length), Array<Json>(length).fill('some-text')]),
    undefined,
  ];
}

const placeOf = ({ path }: Issue) => path.join('\n');

/** Tries values at the issue's place. One that is refused for a new reason, such as its prefix, leads to more to try. */
async function mend(input: Json, issue: Issue, check: Check): Promise<[Json, Issue[]] | undefined> {
  const reasons = new Map([[issue.message, issue]]);
  for (const reason of reasons.values()) {
    for (const value of candidatesFor(reason, valueAt(input, issue.path))) {
      const changed = withValue(input, issue.path, value) ?? null;
      const left = await check(copyJson(changed));
      const again = left.find((one) => placeOf(one) === placeOf(issue));
      if (!again) return [changed, left];
      if (reasons.size < MOST_REASONS) reasons.set(again.message, again);
    }
  }
  return undefined;
}

/** Values near this one, with which it may differ from another member, or come before or after it. */
function othersLike(value: Json): Json[] {
  if (typeof value === 'boolean') return [!value];
  if (typeof value === 'number') return [value + 1, value - 1, value * 2, 0, 1000];
  return typeof value === 'string' ? COMMON.filter((other) => typeof other === 'string') : [];
}

/** A refinement of a whole object, such as that two members differ, names no member. So each is changed in turn. */
async function mendMember(
  input: Json,
  issue: Issue,
  issues: Issue[],
  check: Check,
): Promise<[Json, Issue[]] | undefined> {
  const whole = valueAt(input, issue.path);
  for (const [key, member] of Object.entries(isObject(whole) ? whole : {}).slice(0, MOST_CHANGES)) {
    for (const value of othersLike(member)) {
      const changed = withValue(input, [...issue.path, key], value)!;
      const left = await check(copyJson(changed));
      const isOld = (one: Issue) =>
        issues.some((old) => old !== issue && placeOf(old) === placeOf(one) && old.message === one.message);
      if (left.every(isOld)) return [changed, left];
    }
  }
  return undefined;
}

/** The input with those of its fields changed that the check refuses, as far as a value can be found for each. */
export async function fitInput(given: Json, check: Check): Promise<Json> {
  const hopeless = new Set<string>();
  let input = given;
  let issues = await check(copyJson(input));
  for (let changes = 0; changes < MOST_CHANGES; changes++) {
    const issue = issues.find((one) => !hopeless.has(placeOf(one)));
    if (!issue) break;
    const mended = (await mendMember(input, issue, issues, check)) ?? (await mend(input, issue, check));
    if (mended) [input, issues] = mended;
    else hopeless.add(placeOf(issue));
  }
  return input;
}
