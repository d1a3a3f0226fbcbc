import { EngineError } from '../../core/engine-error.ts';
import { HOLDER } from '../rows.ts';
import { holdEverything } from '../sql/holds.ts';
import { exists, first, type Query, value } from '../sql/query.ts';
import { settingsOf } from './address.ts';
import { connectPostgres } from './index.ts';
import { migrate } from './migrate.ts';

/** One statement changes every unfinished run. */
const STATEMENT_TIMEOUT = 3_600_000;

export interface Held {
  runs: number;
  /** The requests of applications' transactions that have yet to take effect. They are not held. */
  staged: number;
}

function* hold(name: string): Query<Held> {
  if (yield* exists`SELECT 1 FROM owners WHERE lease_until > clock_timestamp()`)
    throw new EngineError('conflict', `a process is working on the database ${name}: stop it, and try again`);
  // A dump does not say when it was taken. It was no sooner than the last change to a run.
  yield* holdEverything((yield* value<number>`SELECT max(updated_at) FROM runs`) ?? Date.now());
  return (yield* first<Held>`SELECT count(*) AS runs, (SELECT count(*) FROM staged) AS staged FROM runs WHERE owner = ${HOLDER}`)!;
}

/** Does to a restored schema what a backup of SQLite does to its copy. */
export async function holdRestored(address: string): Promise<Held> {
  const { database, end } = await connectPostgres(settingsOf(address));
  try {
    await migrate(database, { create: false });
    return await database.withRetries((client) =>
      database.transaction(client, () => database.run(client, hold(database.settings.name), STATEMENT_TIMEOUT)),
    );
  } finally {
    await end();
  }
}
