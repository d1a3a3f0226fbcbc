import { parseRecord, stringifyRecord } from './json-text.ts';
import type { Json, JsonObject } from './json.ts';
import { keyOf } from './keys.ts';

/** A secret by name and path, or an expression that computes on one and is left for the step to evaluate. */
export type SecretSource = { path: string[] } | { expression: string; input: Json; variables: JsonObject; now: number };

const PREFIX = '<secret ';
const SIGNATURE_LENGTH = 36;

/**
 * The placeholder that a workflow holds instead of a secret. It is signed with the run's `tag`, so outside data cannot
 * forge one.
 */
export function secretReference(tag: string, source: SecretSource): string {
  const text = stringifyRecord(source);
  return `${PREFIX}${keyOf(tag + text)}${text}>`;
}

export function readSecretReference(tag: string, value: string): SecretSource | undefined {
  if (!value.startsWith(PREFIX)) return undefined;
  const text = value.slice(PREFIX.length + SIGNATURE_LENGTH, -1);
  return value === `${PREFIX}${keyOf(tag + text)}${text}>` ? parseRecord<SecretSource>(text) : undefined;
}

const MOST_NAMES = 20;
const LONGEST_NAME = 100;

/**
 * Merges two lists of secrets' names, keeping the newest. A run records the names that its steps read, never the
 * values, so that another process can mask those secrets too.
 */
export function withSecretNames(before: string[] | undefined, added: string[] | undefined): string[] | undefined {
  if (!added) return before;
  const fitting = added.filter((name) => name.length <= LONGEST_NAME);
  return [...new Set([...(before ?? []).filter((name) => !fitting.includes(name)), ...fitting])].slice(-MOST_NAMES);
}
