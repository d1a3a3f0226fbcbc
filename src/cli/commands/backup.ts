import { type Command, Option } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { printable } from '../../engine/log.ts';
import { DEFAULT_DATABASE } from '../../engine/open.ts';
import { isPostgresAddress } from '../../store/postgres/address.ts';
import { backUp } from '../../store/sqlite/backup.ts';

export function addBackup(program: Command): void {
  program
    .command('backup <file>')
    .description('copy the database to a new file, even while it is in use')
    .option('--db <file>', 'the SQLite database', DEFAULT_DATABASE)
    .addOption(new Option('--temporal [address]').hideHelp())
    .addOption(new Option('--task-queue <name>').hideHelp())
    .action(async (file: string, { db, temporal }: { db: string; temporal?: unknown }) => {
      if (temporal) throw new EngineError('invalid', "on Temporal, back up the server's own database");
      if (isPostgresAddress(db)) throw new EngineError('invalid', 'on PostgreSQL, back up the schema with pg_dump');
      await backUp(db, file);
      console.error(printable(`Backed up ${db} to ${file}.`));
    });
}
