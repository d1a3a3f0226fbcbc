import { EngineError } from '../core/engine-error.ts';
import type { Backend, Staging } from '../hosts/backend.ts';
import type { StepRegistry } from '../steps/registry.ts';

export interface TransactionOptions {
  /**
   * The call takes effect if and only if this transaction commits. It is a client of the package pg that has run BEGIN,
   * or a transaction of Drizzle or Kysely, on the engine's PostgreSQL database.
   */
  transaction?:
    | { query(text: string): Promise<unknown> }
    | { execute(query: never): PromiseLike<unknown> }
    | { executeQuery(query: never): Promise<unknown> };
}

/** For an engine that is not on PostgreSQL. */
export function refuseTransactionalSteps(steps: StepRegistry, host: 'SQLite' | 'Temporal'): void {
  const name = steps.names.find((step) => steps.isTransactional(step));
  if (name !== undefined)
    throw new EngineError(
      'invalid',
      `the step ${name} is defined with \`transaction: true\`, which ${host} cannot give it: open the engine on the PostgreSQL database that the step writes to`,
    );
}

export function stagingOf({ staging }: Backend): Staging {
  if (staging) return staging;
  throw new EngineError(
    'invalid',
    "`transaction` needs an engine whose `db` is the application's PostgreSQL database. On SQLite or Temporal, make the call after the commit, with an `id`",
  );
}
