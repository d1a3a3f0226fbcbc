import { all, numbers } from '../sql/query.ts';
import type { StagedRow, Transactions } from '../transactions.ts';
import { ApplicationTransactions } from './application-transaction.ts';
import type { PostgresDatabase } from './database.ts';
import type { OwnConnection } from './own-connection.ts';
import { StepConnections } from './step-connections.ts';
import { settleStep } from './step-locks.ts';

export function transactionsOn(database: PostgresDatabase, connection: OwnConnection): Transactions {
  const applications = new ApplicationTransactions(database, connection);
  const steps = new StepConnections(database);
  return {
    beginStep: (call, longestIdle, signal) => steps.begin(call, longestIdle, signal),
    settleStep: (call) => settleStep(database, call),
    enter: (transaction) => applications.enter(transaction),
    staged: (after, limit, except) =>
      database.read(
        () => all<StagedRow & { last: number }>`SELECT id, run, request AS stored, (SELECT max(id) FROM staged) AS last
          FROM staged WHERE id > ${after} AND id NOT IN ${numbers(except)} ORDER BY id LIMIT ${limit}`,
      ),
  };
}
