import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { printable } from '../../engine/log.ts';
import { namesPostgres } from '../../store/open.ts';
import { databaseOption } from '../options.ts';

async function migrate({ db, grant: roles = [] }: { db: string; grant?: string[] }): Promise<void> {
  if (!namesPostgres(db))
    throw new EngineError('invalid', 'give --db a postgres:// address. A SQLite file is migrated when it is opened');
  const { migratePostgres } = await import('../../store/postgres/index.ts');
  const { name, from, to } = await migratePostgres(db, roles);
  if (from === to) console.log(printable(`The tables are up to date, at format ${to}, in ${name}`));
  else if (from === 0) console.log(printable(`Created the tables, at format ${to}, in ${name}`));
  else console.log(printable(`Migrated the tables from format ${from} to ${to} in ${name}`));
  for (const role of roles) console.log(printable(`The role ${role} can use them.`));
}

export function addMigrate(program: Command): void {
  program
    .command('migrate')
    .description('create or upgrade the tables on PostgreSQL, for roles that cannot')
    .addOption(databaseOption('a postgres:// address'))
    .option(
      '--grant <role>',
      'give this role the rights that an engine needs (repeatable)',
      (role: string, earlier: string[] = []) => [...earlier, role],
    )
    .action(migrate);
}
