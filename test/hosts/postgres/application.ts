import pg from 'pg';
import { onTestFinished } from 'vitest';

/** A connection of the application's own. `pg` ignores the address's `schema`. */
export async function connect(address) {
  const client = new pg.Client(address).on('error', () => {});
  await client.connect();
  onTestFinished(() => client.end());
  return client;
}

export async function begin(address, isolation = 'READ COMMITTED') {
  const client = await connect(address);
  await client.query(`BEGIN ISOLATION LEVEL ${isolation}`);
  return client;
}

/** Make it before the engine that uses it, so that it ends after that engine. */
export function poolOn(address, options = {}) {
  const pool = new pg.Pool({ connectionString: address, ...options }).on('error', () => {});
  onTestFinished(() => pool.end());
  return pool;
}

export const schemaOf = (address) => new URL(address).searchParams.get('schema');
