import { type Command, Option } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { printable } from '../../engine/log.ts';
import { namesPostgres } from '../../store/open.ts';
import { backUp } from '../../store/sqlite/backup.ts';
import { databaseOption } from '../options.ts';

export function addBackup(program: Command): void {
  program
    .command('backup <file>')
    .description('copy the database to a new file, even while it is in use')
    .addOption(databaseOption('the SQLite file'))
    .addOption(new Option('--temporal [address]').hideHelp())
    .addOption(new Option('--task-queue <name>').hideHelp())
    .action(async (file: string, { db, temporal }: { db: string; temporal?: unknown }) => {
      if (temporal) throw new EngineError('invalid', "on Temporal, back up the server's own database");
      if (namesPostgres(db)) throw new EngineError('invalid', 'on PostgreSQL, back up the schema with pg_dump');
      if (namesPostgres(file))
        throw new EngineError('invalid', 'a backup is a file. `unwind copy` moves to PostgreSQL');
      await backUp(db, file);
      console.error(printable(`Backed up ${db} to ${file}.`));
    });
}
