import { inspect } from 'node:util';
import type { Credential } from './credentials.ts';
import { maskText } from './masking.ts';
import { RecentMap } from './recent-map.ts';

// An error that escapes a step belongs to no run, so it is masked with what any engine in the process has read.

const MOST_KEPT = 2000;

const recent = new RecentMap<Credential>(MOST_KEPT);
/** A separate map, so that a secret which changes on every read does not evict one that was read only once. */
const latestByName = new RecentMap<Credential[]>(MOST_KEPT);

/** `name` is the secret that the credentials came from, if any. */
export function hideInLogs(credentials: Credential[], name?: string): void {
  for (const credential of credentials) recent.set(credential.text, credential);
  if (name !== undefined) latestByName.set(name, credentials);
}

export const maskInLog = (text: string): string =>
  maskText(text, [...recent.values(), ...[...latestByName.values()].flat()]);

/** Anything thrown, as Node would print it but with credentials masked. */
export function inspectMasked(thrown: unknown): string {
  // A string that was cut short or broken into lines would hide a credential from the search.
  return maskInLog(inspect(thrown, { breakLength: Infinity, maxStringLength: Infinity }));
}
