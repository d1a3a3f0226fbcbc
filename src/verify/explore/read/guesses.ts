import { parseJson } from '../../../core/json-text.ts';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import { isNumeric, type Numeric, readNumber } from '../../../core/numbers.ts';

/** What a workflow's use of a field implies about its values. */
interface Field {
  /** Values that steer the workflow different ways. */
  values: Json[];
  kind?: 'number' | 'list';
  inner: Set<string>;
}

/** One field with another value than its first. */
export type Variation = { field: string; value: Json };

const MOST_FIELDS = 200;
const DEEPEST = 3;
const CONTEXT_LENGTH = 80;

const ACCESS = /\.(?<=(\w{0,60})\??\.)([A-Za-z_]\w*)\b(?!\()/g;
const SHORTHAND = /\{([\w\s,:]{1,300})\}/g;
const EQUALS = /^\s*[=!]==?\s*(?:(["'])(.*?)\1|(true|false|-?\d+(?:\.\d+)?)\b)/;
const COMPARED = /^\s*[<>]=?\s*(-?\d+)/;
const COMPUTED = /^ (?:[*/%<>-]=? |\+ \d)/;
const ITERATED =
  /^(?:\[| ?\+ ?\[|\??\.(?:length|map|forEach|filter|reduce|some|every|entries)\b|\s*\| (?:length|map|add)\b)/;
const LOOPED_OVER = /\b(?:of|in:) (?:\$\{ *)?[\w$.]*$/;
const CONDITION_STARTS = /(?:\b(?:if|when|while|until|and|or):?|&&|\|\|) [(!${ ]*(?:await .*\))?[\w$.?[\]]*$/;
const CONDITION_ENDS = /^ *(?:[)}\n]|$|and\b|or\b|then\b|\| not\b|&&|\|\|)/;
const SWITCHED = /\bswitch \([\w.?]*?(\w+)\)(?=((?:(?!\bswitch \()[^])*))/g;
const CASE = /\bcase (["'])(.*?)\1:/g;
const OF_AN_ERROR = /\b(?:e|err|error|cause|failure)\??\.$/;

const beside = (number: Numeric, by: number) => (typeof number === 'bigint' ? number + BigInt(by) : number + by);

function learn(field: Field, name: string, before: string, after: string): void {
  const [equals, , text, plain] = EQUALS.exec(after) ?? [];
  const bound = COMPARED.exec(after)?.[1];
  if (equals) {
    const value = text ?? parseJson<Numeric | boolean>(plain!.replace(/^(-?)0+(?=\d)/, '$1'));
    field.values.push(value, typeof value === 'string' ? `some-${name}` : isNumeric(value) ? beside(value, 1) : !value);
  } else if (bound) field.values.push(beside(readNumber(bound), 1), beside(readNumber(bound), -1));
  else if (COMPUTED.test(after)) field.kind = 'number';
  else if (ITERATED.test(after) || (LOOPED_OVER.test(before) && !after.startsWith('.'))) field.kind = 'list';
  else if (CONDITION_STARTS.test(before) && CONDITION_ENDS.test(after)) field.values.push(true, false);
}

/**
 * Data for a workflow that came with no samples: an object with every field that its text reads. A guess can be wrong,
 * so nothing that breaks on one is held against the workflow.
 */
export class Guesses {
  private readonly fields = new Map<string, Field>();

  constructor(text: string) {
    const accesses = [...text.matchAll(ACCESS)];
    const shorthands = [...text.matchAll(SHORTHAND)].flatMap(([, names]) => names!.split(','));
    const names = [...accesses.map(([, , name]) => name!), ...shorthands.map((name) => name.split(':')[0]!.trim())];
    for (const name of [...new Set(names)]
      .filter((one) => /^(?!true$|false$|null$)\w+$/.test(one))
      .slice(0, MOST_FIELDS))
      this.fields.set(name, { values: [], inner: new Set() });
    for (const [, outer, name] of accesses) if (this.fields.has(name!)) this.fields.get(outer!)?.inner.add(name!);
    for (const { 0: name, index } of text.matchAll(/\w+/g)) {
      const field = this.fields.get(name);
      const before = field ? text.slice(Math.max(0, index - CONTEXT_LENGTH), index) : '';
      if (field && !OF_AN_ERROR.test(before))
        learn(field, name, before, text.slice(index + name.length, index + CONTEXT_LENGTH));
    }
    for (const [, name, cases] of text.matchAll(SWITCHED))
      this.fields.get(name!)?.values.push(...Array.from(cases!.matchAll(CASE), ([, , value]) => value!));
    for (const field of this.fields.values()) field.values = [...new Set(field.values)];
  }

  get variations(): Variation[] {
    return [...this.fields].flatMap(([field, { values }]) => values.slice(1).map((value) => ({ field, value })));
  }

  /** Fields that the run's `input` has keep their values, which is what lets an event correlate with its run. */
  object(input: Json, variations: Variation[]): JsonObject {
    const varied = new Map(variations.map(({ field, value }) => [field, value]));
    const objectOf = (names: Iterable<string>, depth: number): JsonObject =>
      Object.fromEntries(Array.from(names, (name) => [name, valueOf(name, depth)]));
    const plain = [...this.fields].filter(([, { kind, inner }]) => kind !== 'list' && inner.size === 0);
    const item = () => objectOf(new Map(plain).keys(), DEEPEST);

    const valueOf = (name: string, depth: number): Json => {
      const { values, kind, inner } = this.fields.get(name)!;
      const isPlain = kind !== 'list' && inner.size === 0;
      if (isPlain && values.length > 0) return varied.get(name) ?? values[0]!;
      const given = isObject(input) ? member(input, name) : undefined;
      if (given !== undefined) return given;
      if (kind === 'list') return [item(), item()];
      if (inner.size > 0 && depth < DEEPEST) return objectOf(inner, depth + 1);
      return kind === 'number' ? 1 : `some-${name}`;
    };
    return objectOf(this.fields.keys(), 0);
  }
}
