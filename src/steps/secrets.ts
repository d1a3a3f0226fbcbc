import { standardFailure } from '../core/failure.ts';
import type { StepRequest } from '../core/host.ts';
import { isObject, type Json, mapStrings, member } from '../core/json.ts';
import { readSecretReference, type SecretSource } from '../core/secret-reference.ts';
import { compile, JqError } from '../jq/index.ts';

/** Gives a secret's value, or undefined if there is none of that name. */
export type SecretProvider = (name: string) => string | undefined | Promise<string | undefined>;

const variableFor = (name: string) => `UNWIND_SECRET_${name.replace(/\W/g, '_').toUpperCase()}`;
export const secretsFromEnvironment: SecretProvider = (name) => process.env[variableFor(name)];

const MASK = '[secret]';
/** Masking anything shorter would damage ordinary data and hide nothing. */
const SHORTEST_MASKED = 4;
const MOST_DERIVED = 1000;

const unusable = (detail: string) =>
  standardFailure('configuration', detail, { retryable: false, outcomeUnknown: false });

function stringsIn(value: Json): string[] {
  const strings: string[] = [];
  mapStrings(value, (text) => (strings.push(text), text));
  return strings;
}

/** A secret that is a JSON object has fields, as in `$secrets.database.password`. */
function withFields(text: string): Json {
  try {
    const value = JSON.parse(text) as Json;
    return isObject(value) ? value : text;
  } catch {
    return text;
  }
}

/** Puts secrets into a step's input, and takes them out of whatever comes back. */
export class Secrets {
  private readonly values = new Set<string>();
  /** Such as signatures, of which there may be one for each request. Only the newest are kept. */
  private readonly derived = new Set<string>();

  constructor(private readonly provider: SecretProvider) {}

  async read(name: string): Promise<string> {
    const value = await this.lookUp(name);
    if (value === undefined) throw this.missing(name);
    return value;
  }

  private missing(name: string) {
    const where = this.provider === secretsFromEnvironment ? `: set ${variableFor(name)}` : '';
    return unusable(`the secret ${JSON.stringify(name)} has no value${where}`);
  }

  private async lookUp(name: string): Promise<string | undefined> {
    const value: unknown = await this.provider(name);
    if (value === undefined || value === null) return undefined;
    if (typeof value !== 'string') throw unusable(`the provider must give the secret ${JSON.stringify(name)} as text`);
    // One that was read from a file ends in a newline, which a service does not echo.
    const texts = [value, ...stringsIn(withFields(value))].flatMap((text) => [text, text.trim()]);
    for (const text of texts.filter((one) => one.trim().length >= SHORTEST_MASKED)) {
      const inForm = new URLSearchParams({ text }).toString().slice('text='.length);
      const spellings = [
        text,
        JSON.stringify(text).slice(1, -1),
        encodeURIComponent(text),
        inForm,
        Buffer.from(text).toString('base64'),
        // As it looks among bytes.
        Buffer.from(text).toString('latin1'),
      ];
      for (const spelling of spellings) this.values.add(spelling);
    }
    return value;
  }

  concealIfSecret(derived: string, source: string): void {
    if (this.maskText(source) !== source) this.conceal(derived);
  }

  conceal(text: string): void {
    if (text.length >= SHORTEST_MASKED) this.derived.add(text);
    if (this.derived.size > MOST_DERIVED) this.derived.delete(this.derived.values().next().value!);
  }

  /** The input with each reference replaced by what it stands for. */
  async reveal(input: Json, { names, tag }: NonNullable<StepRequest['secrets']>): Promise<Json> {
    // All are read, used or not, since a service may echo what an earlier step sent it.
    const found = new Map(await Promise.all(names.map(async (name) => [name, await this.lookUp(name)] as const)));

    const valueOf = (source: SecretSource, disguise: (text: string) => string, needed: boolean): Json => {
      if ('path' in source) {
        const [name = '', ...fields] = source.path;
        const text = found.get(name);
        if (text === undefined && needed) throw this.missing(name);
        const value = fields.reduce(
          (inner: Json, field) => (isObject(inner) ? (member(inner, field) ?? null) : null),
          withFields(text ?? ''),
        );
        if (value === null && needed)
          throw unusable(`the secret ${JSON.stringify(name)} has no field ${fields.join('.')}`);
        return mapStrings(value, disguise);
      }
      const absent = names.find((name) => found.get(name) === undefined && source.expression.includes(name));
      if (absent !== undefined) throw this.missing(absent);
      const inner = (value: Json) => replace(value, (nested) => valueOf(nested, disguise, false));
      const environment = { variable: (name: string) => inner(source.variables[name] ?? null), now: () => source.now };
      return compile(source.expression).all(inner(source.input), environment)[0] ?? null;
    };
    const replace = (value: Json, resolve: (source: SecretSource) => Json) =>
      mapStrings(value, (text) => {
        const source = readSecretReference(tag, text);
        return source ? resolve(source) : text;
      });

    return replace(input, (source) => {
      try {
        const value = valueOf(source, (text) => text, true);
        if ('expression' in source) this.concealWhatDepends(value, () => valueOf(source, (text) => `x${text}x`, true));
        return value;
      } catch (error) {
        if (!(error instanceof JqError)) throw error;
        // jq's message quotes the start of the value, which masking would miss.
        throw standardFailure('expression', 'an expression that computes on a secret failed', { retryable: false });
      }
    });
  }

  /** Text that masks to the same with other secrets gives nothing away, and masking all of it would damage data. */
  private concealWhatDepends(value: Json, withOtherSecrets: () => Json): void {
    let independent: string[] = [];
    try {
      independent = stringsIn(withOtherSecrets()).map((text) => this.maskText(text).replaceAll(`x${MASK}x`, MASK));
    } catch (error) {
      if (!(error instanceof JqError)) throw error;
    }
    for (const text of stringsIn(value).filter((one) => !independent.includes(this.maskText(one)))) {
      this.conceal(text);
      // A service that echoes `Basic abc` may leave the scheme out.
      this.conceal(text.replace(/^\w+ /, ''));
    }
  }

  maskText(text: string): string {
    const present = [...this.values, ...this.derived].filter((secret) => text.includes(secret));
    return present
      .sort((one, other) => other.length - one.length)
      .reduce((masked, secret) => masked.replaceAll(secret, MASK), text);
  }

  mask(value: Json): Json {
    if (this.values.size + this.derived.size === 0 || typeof value === 'boolean' || value === null) return value;
    if (typeof value === 'string') return this.maskText(value);
    if (typeof value === 'number') return this.values.has(String(value)) ? MASK : value;
    if (Array.isArray(value)) return value.map((item) => this.mask(item));
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [this.maskText(key), this.mask(item)]));
  }
}
