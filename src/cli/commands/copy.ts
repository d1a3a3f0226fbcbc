import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { printable } from '../../engine/log.ts';
import { DEFAULT_DATABASE, defaultDatabase } from '../../engine/open.ts';
import { namesPostgres } from '../../store/open.ts';

async function copy(given: string | undefined, { db }: { db?: string }): Promise<void> {
  // UNWIND_DB stands for whichever side it can be.
  const fallback = defaultDatabase();
  const file = db ?? (namesPostgres(fallback) ? DEFAULT_DATABASE : fallback);
  const address = given ?? fallback;
  if (namesPostgres(file) || !namesPostgres(address))
    throw new EngineError('invalid', 'a copy goes from SQLite to PostgreSQL: unwind copy --db FILE postgres://…');
  const { copyToPostgres } = await import('../../store/copy/index.ts');
  const { destination, runs } = await copyToPostgres(file, address);
  const done = runs === undefined ? `${file} was already copied to` : `Runs copied: ${runs}. They are now in`;
  console.log(printable(`${done} ${destination}`));
  console.log(printable(`${file} can no longer run them.`));
}

export function addCopy(program: Command): void {
  program
    .command('copy [address]')
    .description('move a SQLite database, with its unfinished runs, to an empty schema at a postgres:// address')
    .option('--db <file>', `the SQLite database (default: "${DEFAULT_DATABASE}")`)
    .action(copy);
}
