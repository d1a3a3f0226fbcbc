import { unescape } from 'node:querystring';
import { inspect } from 'node:util';
import { isObject, type Json } from '../core/json.ts';

/** Text that must not be recorded or logged. */
export interface Credential {
  text: string;
  /** The forms in which a service may echo it, or a log may print it. */
  spellings: string[];
  /** Too long and too irregular to turn up in other data by chance. */
  isDistinctive: boolean;
}

/** Masking anything shorter would damage ordinary data and hide nothing. */
const SHORTEST_MASKED = 4;
const SHORTEST_DISTINCTIVE = 12;
const SHORTEST_GENERATED = 16;
/** From this length on, text is distinctive even if it is all of one kind of character. */
const ALWAYS_DISTINCTIVE = 24;

const SAYS_CREDENTIAL =
  /(password|passwd|passphrase|passcode|secret|token|credential|authorization|assertion|verifier|cookie|(api|access|private) ?key)s?\b/;
/** These words name a credential when they are a field of a secret, but ordinary data elsewhere. */
const HINTS_AT_CREDENTIAL =
  /\b(keys?|pass|pwd?|pin|otp|cvv|cvc|auth|bearer|jwt|sig|signature|salt|seed|hmac|pem|dsn)\b/;
const SAYS_PUBLIC =
  /\b(public|publishable)\b|\b(id|sid|arn|account|merchant|tenant|project|name|host|hostname|port|database|schema|bucket|region|email|url|uri|endpoint|authority|issuer|audience|scope|type|method|version)s?$/;

const wordsOf = (name: string) =>
  name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^a-z]+/g, ' ')
    .trim();

/** Whether a name such as `accountId` or `token_url` shows that its value is not a credential. */
export const namesPublicValue = (name: string): boolean => SAYS_PUBLIC.test(wordsOf(name));

/** Whether a name such as `password` or `X-Api-Key` says that its value is a credential, in any data. */
export const namesCredential = (name: string): boolean =>
  SAYS_CREDENTIAL.test(wordsOf(name)) && !namesPublicValue(name);

export const hintsAtCredential = (name: string): boolean =>
  namesCredential(name) || (HINTS_AT_CREDENTIAL.test(wordsOf(name)) && !namesPublicValue(name));

/** How often text changes between letters and digits, or from lower case to upper. Words seldom do. */
const irregularityOf = (text: string) => text.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[a-zA-Z])/g)?.length ?? 0;

const looksGenerated = (text: string) =>
  text.split(/[\s/?&=.@]/).some((part) => part.length >= SHORTEST_GENERATED && irregularityOf(part) >= 4);

const urlIn = (text: string) => (text.includes('://') && URL.canParse(text) ? new URL(text) : undefined);

function isDistinctive(text: string): boolean {
  if (text.length < SHORTEST_DISTINCTIVE) return false;
  const isAddress = urlIn(text) !== undefined || /^([\w.+-]+@)?([a-z\d-]+\.)+[a-z]{2,6}$/.test(text);
  if (isAddress) return looksGenerated(text);
  return text.length >= ALWAYS_DISTINCTIVE || irregularityOf(text) > 0 || (/\d{4}/.test(text) && /[a-z]/i.test(text));
}

function spellingsOf(text: string): string[] {
  const bytes = Buffer.from(text);
  if (/^[\w.-]*$/.test(text)) return [text, bytes.toString('base64')];
  return [
    text,
    JSON.stringify(text).slice(1, -1),
    inspect(text, { breakLength: Infinity, maxStringLength: Infinity }).slice(1, -1),
    encodeURIComponent(bytes.toString()),
    new URLSearchParams({ text }).toString().slice('text='.length),
    bytes.toString('base64'),
    // The UTF-8 bytes, as they appear when binary data is read as Latin-1.
    bytes.toString('latin1'),
  ];
}

/** Undefined if the text is too short to be masked. */
export function credentialOf(given: string): Credential | undefined {
  // A secret read from a file ends in a newline, which a service does not echo.
  const text = given.trim();
  if (text.length < SHORTEST_MASKED) return undefined;
  const spellings = text === given ? spellingsOf(text) : [...spellingsOf(text), ...spellingsOf(given)];
  return { text, spellings: [...new Set(spellings)], isDistinctive: isDistinctive(text) };
}

/** Every value that is not a list or an object, with the name of the nearest member that holds it. */
export function leavesOf(value: Json, name = ''): { name: string; leaf: Json }[] {
  if (Array.isArray(value)) return value.flatMap((item) => leavesOf(item, name));
  return isObject(value)
    ? Object.entries(value).flatMap(([key, item]) => leavesOf(item, key))
    : [{ name, leaf: value }];
}

/** The password of a URL or a connection string, and parameters such as `api_key`. */
function embeddedIn(text: string): string[] {
  const password = urlIn(text)?.password ?? '';
  const parameters = [...text.matchAll(/(?:^|[?&; ])([\w-]+)=([^&;\s=][^&;\s]*)/g)];
  const values = parameters.filter(([, name]) => hintsAtCredential(name!)).map(([, , value]) => value!);
  return [password, ...values].filter(Boolean).flatMap((written) => [written, unescape(written)]);
}

function inField(name: string, text: string): string[] {
  const embedded = embeddedIn(text);
  // The path of a webhook's URL is its credential.
  const mayBeGenerated = !namesPublicValue(name) || (urlIn(text) !== undefined && !/authority|issuer/i.test(name));
  const isCredential = hintsAtCredential(name) || (mayBeGenerated && looksGenerated(text));
  return isCredential ? [text, ...embedded] : embedded;
}

/** A secret's whole text and the credentials inside it. Fields such as a port or a user name are ordinary data. */
export function credentialsIn(text: string, fields: Json): Credential[] {
  const inside = isObject(fields)
    ? leavesOf(fields).flatMap(({ name, leaf }) =>
        typeof leaf === 'object' || typeof leaf === 'boolean' ? [] : inField(name, String(leaf)),
      )
    : embeddedIn(text);
  return [...new Set([text, ...inside])].flatMap((one) => credentialOf(one) ?? []);
}
