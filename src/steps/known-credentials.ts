import { withSecretNames } from '../core/secrets.ts';
import { type Credential, namesPublicValue } from './credentials.ts';
import { hideInLogs } from './log-masking.ts';
import { Recent } from './recent.ts';

// A secret may change at each reading, and there may be one for each tenant, so everything here has a limit.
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
  private readonly byRun = new Recent<{ credentials: Credential[]; names?: string[] }>(MOST_RUNS);
  /**
   * Masked in every run, since a step may keep a client that it made with another run's secret. They are distinctive,
   * so a match is the secret itself and never a coincidence.
   */
  private readonly sharedByName = new Recent<Credential[]>(MOST_SHARED_NAMES);
  private shared: Credential[] | undefined;

  addSecret(name: string, credentials: Credential[]): void {
    hideInLogs(credentials, name);
    // Such a name may still be that of a URL with a password in it, which comes after the whole text.
    const distinctive = credentials.slice(namesPublicValue(name) ? 1 : 0).filter((one) => one.isDistinctive);
    if (distinctive.length === 0) return;
    this.sharedByName.set(name, withNewest(this.sharedByName.get(name), distinctive, MOST_SHARED_FOR_A_NAME));
    this.shared = undefined;
  }

  /** `name` is that of the secret, for credentials that come from one. */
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
