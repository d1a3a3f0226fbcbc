import { EngineError } from '../../core/engine-error.ts';
import type { PostgresDatabase } from './database.ts';

/** For the first answer. An application's pool may wait for ever, and a pooler accepts connections with no server behind it. */
export const CONNECT_TIMEOUT = 5000;

type ServerState = { isStandby: boolean; isReadOnly: boolean };

const STATE = `SELECT pg_is_in_recovery() AS "isStandby", current_setting('transaction_read_only') = 'on' AS "isReadOnly"`;

function readState(database: PostgresDatabase): Promise<ServerState> {
  const { name } = database.settings;
  return new Promise((resolve, reject) => {
    let silence: EngineError | undefined;
    const timer = setTimeout(() => {
      const reason = `no answer came within ${CONNECT_TIMEOUT / 1000} s. Check the host and the port, and that a connection is free`;
      reject((silence = new EngineError('unavailable', `the database ${name} cannot be used: ${reason}`)));
    }, CONNECT_TIMEOUT);
    void database
      .withRetries(async (client) => {
        const { rows } = await database.query(client, STATE, undefined, CONNECT_TIMEOUT).catch((error: unknown) => {
          // Unlike a timeout, this error ends the retries.
          throw silence ?? error;
        });
        return rows[0] as ServerState;
      })
      .then(resolve, reject)
      .finally(() => clearTimeout(timer));
  });
}

/** Throws within seconds unless the server answers, and takes writes. */
export async function checkServer(database: PostgresDatabase): Promise<void> {
  const { isStandby, isReadOnly } = await readState(database);
  if (!isStandby && !isReadOnly) return;
  const reason = isStandby
    ? 'the server is a standby, which takes no writes. Connect to the primary'
    : 'it is read-only, since default_transaction_read_only is on for the role or the database';
  throw new EngineError('unavailable', `the database ${database.settings.name} cannot be used: ${reason}`);
}
