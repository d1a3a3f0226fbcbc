import { breakerChecked } from '../steps/reports.ts';
import type { OpenBreaker } from './api.ts';

/** A dependency's name can come from a run's data. */
const MOST_BREAKERS = 1000;

/** The breakers that this process has used, and which of them are open. */
export class Breakers {
  /** By dependency. The value is undefined while the breaker is closed. */
  readonly all = new Map<string, OpenBreaker | undefined>();

  readonly stop = breakerChecked.subscribe(({ dependency, probeAt }) => {
    const since = this.all.get(dependency)?.since ?? new Date().toISOString();
    this.all.set(
      dependency,
      probeAt === undefined ? undefined : { dependency, since, probeAt: new Date(probeAt).toISOString() },
    );
    if (this.all.size > MOST_BREAKERS) this.forgetOne();
  });

  get open(): OpenBreaker[] {
    return [...this.all.values()].filter((breaker) => breaker !== undefined);
  }

  private forgetOne(): void {
    const entries = [...this.all];
    const [dependency] = entries.find(([, open]) => !open) ?? entries[0]!;
    this.all.delete(dependency);
  }
}
