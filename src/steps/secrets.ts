import { standardFailure } from '../core/failure.ts';
import type { StepRequest } from '../core/host.ts';
import { parseJson } from '../core/json-text.ts';
import { isObject, type Json, mapStrings, member } from '../core/json.ts';
import { readSecretReference, type SecretSource, withSecretNames } from '../core/secrets.ts';
import { compile, JqError } from '../jq/index.ts';
import { type Credential, credentialOf, credentialsIn, leavesOf, namesCredential } from './credentials.ts';
import { KnownCredentials } from './known-credentials.ts';
import { hideInLogs } from './log-masking.ts';
import { MASK, maskText, maskValue } from './masking.ts';

/** Gives a secret's value, or undefined if there is none of that name. */
export type SecretProvider = (name: string) => string | undefined | Promise<string | undefined>;

const VARIABLE_PREFIX = 'UNWIND_SECRET_';
const variableFor = (name: string) => VARIABLE_PREFIX + name.replace(/\W/g, '_').toUpperCase();
export const secretsFromEnvironment: SecretProvider = (name) => process.env[variableFor(name)];

const unusable = (detail: string) =>
  standardFailure('configuration', detail, { retryable: false, outcomeUnknown: false });

const stringsIn = (value: Json) => leavesOf(value).flatMap(({ leaf }) => (typeof leaf === 'string' ? [leaf] : []));

/** A secret that is a JSON object has fields, as in `$secrets.database.password`. */
function withFields(text: string): Json {
  try {
    const value = /^\s*\{/.test(text) ? parseJson(text) : text;
    return isObject(value) ? value : text;
  } catch {
    return text;
  }
}

/** An engine's secret provider, and the credentials seen in its secrets so far. */
export class Secrets {
  readonly known = new KnownCredentials();

  constructor(readonly provider: SecretProvider) {
    if (provider !== secretsFromEnvironment) return;
    // Environment variables can be read up front, so they are masked from the first step after a restart.
    for (const [variable, text = ''] of Object.entries(process.env))
      if (variable.startsWith(VARIABLE_PREFIX)) this.learn(variable.slice(VARIABLE_PREFIX.length), text);
  }

  learn(name: string, text: string): Credential[] {
    const credentials = credentialsIn(text, withFields(text));
    this.known.addSecret(name, credentials);
    return credentials;
  }
}

/** Evaluates a secret reference, passing each string that comes from a secret through `disguise`. */
type Evaluate = (disguise: (text: string) => string) => Json;

const disguised = (text: string) => `x${text}x`;

/** Puts secrets into an attempt's input, and takes credentials out of whatever comes back. */
export class AttemptSecrets {
  /** The names that the step asked for. */
  namesRead: string[] | undefined;
  /**
   * The credentials that this attempt has seen. `KnownCredentials` is bounded, and may evict them before the attempt
   * ends.
   */
  private own: Map<string, Credential> | undefined;

  constructor(
    private readonly secrets: Secrets,
    private readonly runId: string,
  ) {}

  async read(name: string): Promise<string> {
    const value = await this.lookUp(name);
    if (value === undefined) throw this.missing(name);
    this.namesRead = withSecretNames(this.namesRead, [String(name)]);
    return value;
  }

  /**
   * Reads the secrets that the run read in another process, so that they are masked. The step does not need them, so
   * errors are ignored.
   */
  async recall(names: string[]): Promise<void> {
    const lacking = names.filter((name) => !this.secrets.known.hasRead(this.runId, name));
    await Promise.allSettled(lacking.map((name) => this.lookUp(name)));
  }

  conceal(text: string): void {
    const credential = credentialOf(text);
    if (!credential) return;
    hideInLogs([credential]);
    this.keep([credential]);
  }

  concealIfSecret(derived: string, source: string): void {
    if (this.maskText(source) !== source) this.conceal(derived);
  }

  maskText(text: string): string {
    return maskText(text, this.credentials);
  }

  mask(value: Json): Json {
    const { credentials } = this;
    return credentials.length === 0 ? value : maskValue(value, credentials);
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
      const inner = (value: Json) =>
        mapStrings(value, (text) => {
          const nested = readSecretReference(tag, text);
          return nested ? valueOf(nested, disguise, false) : text;
        });
      const environment = { variable: (name: string) => inner(source.variables[name] ?? null), now: () => source.now };
      return compile(source.expression).all(inner(source.input), environment)[0] ?? null;
    };

    const revealed = new Map<string, Json>();
    for (const { name, leaf } of leavesOf(input)) {
      const source = typeof leaf === 'string' && readSecretReference(tag, leaf);
      if (!source) continue;
      const evaluate: Evaluate = (disguise) => valueOf(source, disguise, true);
      const value = evaluateOrFail(evaluate);
      revealed.set(leaf, value);
      if ('expression' in source) this.concealWhatDepends(value, evaluate);
      this.concealWhatIsSentAsCredential(value, name, evaluate);
    }
    return mapStrings(input, (text) => (revealed.has(text) ? revealed.get(text)! : text));
  }

  private get credentials(): readonly Credential[] {
    const known = this.secrets.known.maskedIn(this.runId);
    return this.own ? [...new Set([...this.own.values(), ...known])] : known;
  }

  private keep(credentials: Credential[], name?: string): void {
    for (const credential of credentials) (this.own ??= new Map()).set(credential.text, credential);
    this.secrets.known.addToRun(this.runId, credentials, name);
  }

  private missing(name: string) {
    const where = this.secrets.provider === secretsFromEnvironment ? `: set ${variableFor(name)}` : '';
    return unusable(`the secret ${JSON.stringify(name)} has no value${where}`);
  }

  private async lookUp(name: string): Promise<string | undefined> {
    const value: unknown = await this.secrets.provider(name);
    if (value === undefined || value === null) return undefined;
    if (typeof value !== 'string') throw unusable(`the provider must give the secret ${JSON.stringify(name)} as text`);
    this.keep(this.secrets.learn(name, value), name);
    return value;
  }

  /**
   * Masks each string of an expression's result that depends on a credential. To find them, it evaluates the expression
   * again with altered credentials. A string that is the same both times after masking reveals nothing, and is left
   * alone.
   */
  private concealWhatDepends(value: Json, evaluate: Evaluate): void {
    const { credentials } = this;
    const others = stringsOrNone(evaluate, (text) => (maskText(text, credentials) === text ? text : disguised(text)));
    const maskAll = (text: string) => maskText(text, credentials, true);
    const independent = others.map((text) => maskAll(text).replaceAll(disguised(MASK), MASK));
    for (const text of stringsIn(value)) {
      if (others.includes(text)) continue;
      // Ordinary masking would miss a short credential that the expression joined to other text.
      const isCovered = independent.includes(maskAll(text)) && maskText(text, credentials) === maskAll(text);
      if (!isCovered) this.concealWithoutScheme(text);
    }
  }

  /** A field that is sent as a `password`, say, is a credential whatever the secret calls it. */
  private concealWhatIsSentAsCredential(value: Json, sentAs: string, evaluate: Evaluate): void {
    for (const { name, leaf } of leavesOf(value, sentAs)) {
      if (typeof leaf !== 'string' || !namesCredential(name) || this.maskText(leaf) !== leaf) continue;
      if (!stringsOrNone(evaluate, disguised).includes(leaf)) this.concealWithoutScheme(leaf);
    }
  }

  /** A service that echoes `Basic abc` may leave the scheme out. */
  private concealWithoutScheme(text: string): void {
    this.conceal(text);
    this.conceal(text.replace(/^\w+ /, ''));
  }
}

function evaluateOrFail(evaluate: Evaluate): Json {
  try {
    return evaluate((text) => text);
  } catch (error) {
    if (!(error instanceof JqError)) throw error;
    // jq's message quotes the start of the value, which masking would miss.
    throw standardFailure('expression', 'an expression that computes on a secret failed', { retryable: false });
  }
}

/** An expression may fail on disguised secrets, and then none of its text is known to be independent of them. */
function stringsOrNone(evaluate: Evaluate, disguise: (text: string) => string): string[] {
  try {
    return stringsIn(evaluate(disguise));
  } catch (error) {
    if (error instanceof JqError) return [];
    throw error;
  }
}
