// How one attempt of a transactional step keeps out the others, and how its fate is learnt afterwards.
import { createHash } from 'node:crypto';
import { first, type Query } from '../sql/query.ts';
import type { StepCall, StepOutcomeRow } from '../transactions.ts';
import type { PostgresDatabase } from './database.ts';
import { sqlState } from './errors.ts';

const INSUFFICIENT_PRIVILEGE = '42501';

/** The two numbers of an advisory lock. They are positive, so that pg_locks shows them as they are. */
function lockOf({ schema }: PostgresDatabase, name: string): [number, number] {
  const hash = createHash('sha256').update(`${schema} ${name}`).digest();
  return [hash.readUInt32BE(0) >>> 1, hash.readUInt32BE(4) >>> 1];
}

/** Held for the whole transaction. Only attempts of one call take it, so a holder that is in the way may be ended. */
export const callLock = (database: PostgresDatabase, { run, position }: StepCall) =>
  lockOf(database, `call ${run} ${position}`);

/** Runs that share a business key wait for each other at this lock. */
export const keyLock = (database: PostgresDatabase, { key }: StepCall) => lockOf(database, `key ${key}`);

/** A condition in SQL. An owner's id is a UUID, so it needs no escaping. */
export const isOwned = ({ run, owner }: StepCall): string =>
  `EXISTS (SELECT FROM runs JOIN owners ON owners.id = runs.owner
    WHERE runs.key = ${run} AND runs.owner = '${owner}' AND lease_until > clock_timestamp())`;

export const readOutcome = ({ key }: StepCall): Query<StepOutcomeRow | undefined> =>
  first<StepOutcomeRow>`SELECT outcome AS stored FROM step_outcomes WHERE key = ${key}`;

/**
 * Ends any transaction that an earlier attempt has open, and then reads the outcome. An attempt that has not taken the
 * call's lock yet cannot commit later: this process has closed its own, and an earlier owner's fails `isOwned`.
 */
export function settleStep(database: PostgresDatabase, call: StepCall): Promise<StepOutcomeRow | undefined> {
  const [high, low] = callLock(database, call);
  const terminate = database.qualify(`SELECT pg_terminate_backend(pid) FROM pg_locks
    WHERE locktype = 'advisory' AND classid = ${high} AND objid = ${low} AND objsubid = 2 AND mode = 'ExclusiveLock' AND granted
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND ${isOwned(call)}`);
  return database.withRetries(async (client) => {
    await database.query(client, terminate).catch((error: Error) => {
      // The holder has another role, so its transaction is waited for.
      if (sqlState(error.cause) !== INSUFFICIENT_PRIVILEGE) throw error;
    });
    await database.query(
      client,
      `SELECT set_config('lock_timeout', '2s', true); SELECT pg_advisory_xact_lock_shared(${high}, ${low})`,
    );
    return database.run(client, readOutcome(call));
  });
}
