import { withSecretNames } from '../core/secrets.ts';
import { type Credential, namesPublicValue } from './credentials.ts';
import { hideInLogs } from './log-masking.ts';
import { RecentMap } from './recent-map.ts';

// A secret may change each time it is read, and there may be one per tenant, so every collection here is bounded.
const MOST_RUNS = 5000;
const MOST_FOR_A_RUN = 100;
const MOST_SHARED_NAMES = 100;
const MOST_SHARED_FOR_A_NAME = 8;

/** Puts `added` at the end, and drops the oldest of the rest to stay within `most`. */
function withNewest(before: readonly Credential[] = [], added: readonly Credential[], most: number): Credential[] {
  const kept = before.filter(({ text }) => !added.some((one) => one.text === text));
  return [...kept.slice(Math.max(0, kept.length + added.length - most)), ...added];
}

/** The credentials that an engine has seen, and which runs they are masked in. */
export class KnownCredentials {
  private readonly byRun = new RecentMap<{ credentials: Credential[]; names?: string[] }>(MOST_RUNS);
  /**
   * Masked in every run, since a step may keep a client that it made with another run's secret. They are distinctive,
   * so a match is the secret itself and never a coincidence.
   */
  private readonly sharedByName = new RecentMap<Credential[]>(MOST_SHARED_NAMES);
  private shared: Credential[] | undefined;

  addSecret(name: string, credentials: Credential[]): void {
    hideInLogs(credentials, name);
    // A secret with a public name may be a URL that contains a password. Skip only the first credential, which is its
    // whole text.
    const distinctive = credentials.slice(namesPublicValue(name) ? 1 : 0).filter((one) => one.isDistinctive);
    if (distinctive.length === 0) return;
    this.sharedByName.set(name, withNewest(this.sharedByName.get(name), distinctive, MOST_SHARED_FOR_A_NAME));
    this.shared = undefined;
  }

  /** `name` is the secret that the credentials came from, if any. */
  addToRun(runId: string, credentials: Credential[], name?: string): void {
    const before = this.byRun.get(runId);
    this.byRun.set(runId, {
      credentials: withNewest(before?.credentials, credentials, MOST_FOR_A_RUN),
      names: withSecretNames(before?.names, name === undefined ? undefined : [String(name)]),
    });
  }

  hasRead(runId: string, name: string): boolean {
    return this.byRun.get(runId)?.names?.includes(name) ?? false;
  }

  maskedIn(runId: string): readonly Credential[] {
    this.shared ??= [...this.sharedByName.values()].flat();
    return this.byRun.get(runId)?.credentials.concat(this.shared) ?? this.shared;
  }
}
