// A PostgreSQL server for one peer, with default durability: fsync and synchronous_commit are on.
import { startPostgres } from '../../scripts/postgres.js';
import { provision } from './harness.js';

export const { url } = await provision(startPostgres);
