import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { namesPostgres } from '../../store/open.ts';
import { databaseOption } from '../options.ts';

export function addHold(program: Command): void {
  program
    .command('hold')
    .description('after restoring PostgreSQL from a backup, hold its unfinished runs until they are released')
    .addOption(databaseOption('a postgres:// address'))
    .action(async ({ db }: { db: string }) => {
      if (!namesPostgres(db))
        throw new EngineError('invalid', 'give --db a postgres:// address. On SQLite, `unwind backup` holds its copy');
      const { holdRestored } = await import('../../store/postgres/hold.ts');
      const { runs, staged } = await holdRestored(db);
      console.log(`Runs held: ${runs}.`);
      if (staged > 0)
        console.error(
          `Starts and events in the table staged, which are not held, and take effect unless you delete them: ${staged}.`,
        );
    });
}
