import { describe } from 'vitest';
import { openPostgresStore } from '../../src/store/postgres/index.ts';
import { usePostgres } from '../support/postgres.ts';
import { storeContract } from './contract/index.ts';

describe.each([
  ['directly', false],
  ['through PgBouncer', true],
])('%s', (_, pooled) => {
  const server = usePostgres({ pooled });
  storeContract(() => {
    const address = server.newAddress();
    return {
      open: () => openPostgresStore(address, { create: true }),
      // The trigger keeps the owner from renewing its lease.
      kill: (owner) =>
        server.query(
          address,
          `UPDATE $schema.owners SET lease_until = now() WHERE id = '${owner}';
           CREATE FUNCTION $schema.skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
           CREATE TRIGGER silent BEFORE UPDATE ON $schema.owners FOR EACH ROW WHEN (OLD.id = '${owner}') EXECUTE FUNCTION $schema.skip()`,
        ),
    };
  });
});
