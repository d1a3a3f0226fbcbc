import type { Command } from 'commander';
import { printable } from '../../engine/log.ts';
import { DEFAULT_DATABASE } from '../../engine/open.ts';
import { backUp } from '../../hosts/embedded/storage/backup.ts';

export function addBackup(program: Command): void {
  program
    .command('backup <file>')
    .description('copy the database to a new file, even while it is in use')
    .option('--db <file>', 'the SQLite database', DEFAULT_DATABASE)
    .action(async (file: string, { db }: { db: string }) => {
      await backUp(db, file);
      console.error(printable(`Backed up ${db} to ${file}.`));
    });
}
