import type { EventEmitter } from 'node:events';
import type { Duplex } from 'node:stream';
import type { PoolClient } from 'pg';
import type { Stored } from '../../codec/sealer.ts';
import { standardFailure } from '../../core/failure.ts';
import { change, payload } from '../sql/query.ts';
import { Unreachable } from '../store.ts';
import type { StepCall, StepOutcomeRow, StepTransaction } from '../transactions.ts';
import type { PostgresDatabase } from './database.ts';
import { sqlState } from './errors.ts';
import { MAKE_DURABLE } from './schema.ts';
import { callLock, isOwned, keyLock, readOutcome, settleStep } from './step-locks.ts';

const ROLLBACK_TIMEOUT = 1000;
/** The wait for another run's step ends with the attempt's own timeout. */
const NO_TIMEOUT = 0;
const [ENDED_BY_STEP, IN_FAILED_TRANSACTION, SERIALIZATION_FAILURE] = ['2D000', '25P02', '40001'];

const MUST_NOT_END =
  'a step must not commit or roll back its transaction, since Unwind commits it with the outcome. Throw to roll back, or use a savepoint';
const SWALLOWED =
  'a statement failed and the step went on, so PostgreSQL cannot commit the transaction. Let the error through, or use a savepoint';

const endedByStep = () => standardFailure('runtime', MUST_NOT_END, { retryable: false });

/** One attempt's transaction. It never takes the schema's lock, and it locks no row that the engine writes. */
export class PostgresStepTransaction implements StepTransaction {
  readonly client: PoolClient;
  private role = 'none';
  private isStepRunning = false;
  private wasEndedByStep = false;
  private isReleased = false;
  private aborting: Promise<unknown> | undefined;

  constructor(
    private readonly database: PostgresDatabase,
    private readonly connection: PoolClient,
    private readonly call: StepCall,
    private readonly onRelease: () => void,
  ) {
    this.client = new Proxy(connection, { get: (_, name) => this.memberForStep(name) });
  }

  /** `longestIdle` is for when the next owner has no right to end this transaction. */
  async begin(longestIdle: number): Promise<void> {
    const { database, call } = this;
    // PostgreSQL runs the query of a held cursor at COMMIT. So no COMMIT succeeds until `commit` has closed the cursor.
    const [row] = await this.lastRows(`BEGIN ISOLATION LEVEL READ COMMITTED;
      SET LOCAL idle_in_transaction_session_timeout = ${Math.min(Math.ceil(longestIdle), 2 ** 31 - 1)};
      DECLARE unwind_guard CURSOR WITH HOLD FOR SELECT ${database.schema}.fail('${MUST_NOT_END}', '${ENDED_BY_STEP}');
      SELECT pg_try_advisory_xact_lock(${callLock(database, call).join()}) AS locked, current_setting('role') AS role`);
    if (!row!.locked) throw new Unreachable('an earlier attempt of the step still has its transaction open', {});
    this.role = row!.role as string;
  }

  async earlierOutcome(): Promise<StepOutcomeRow | undefined> {
    const { database, connection, call } = this;
    await database.query(connection, `SELECT pg_advisory_xact_lock(${keyLock(database, call).join()})`, [], NO_TIMEOUT);
    return database.run(connection, readOutcome(call));
  }

  async run<Output>(step: () => Output): Promise<Awaited<Output>> {
    // pg-native has no such member, and then only the check after the step notices.
    const wire = (this.connection as { connection?: EventEmitter & { stream: Duplex } }).connection;
    const watch = ({ status }: { status: string }) => {
      if (status !== 'I') return;
      // Any further statement, even one that is queued already, would be committed on its own.
      this.wasEndedByStep = true;
      wire!.stream.destroy();
    };
    wire?.prependListener('readyForQuery', watch);
    this.isStepRunning = true;
    try {
      const output = await step();
      this.isStepRunning = false;
      await this.checkUsable();
      return output;
    } catch (error) {
      this.wasEndedByStep ||= sqlState(error) === ENDED_BY_STEP;
      throw this.wasEndedByStep ? endedByStep() : error;
    } finally {
      this.isStepRunning = false;
      wire?.off('readyForQuery', watch);
    }
  }

  async record(outcome: Stored): Promise<void> {
    const { key, run, isShared } = this.call;
    await this.database.run(
      this.connection,
      change`INSERT INTO step_outcomes VALUES (${key}, ${run}, ${Number(isShared)} = 1, ${payload(outcome)})`,
    );
  }

  async commit(): Promise<void> {
    const { database, call } = this;
    // These go in one message, so this process cannot be paused between the check of its lease and the commit.
    await this.lastRows(
      database.qualify(`SELECT ${database.schema}.fail('this process no longer owns the run', '${SERIALIZATION_FAILURE}') WHERE NOT ${isOwned(call)};
        UPDATE step_outcomes SET run = ${call.run} WHERE key = '${call.key}' AND run <> ${call.run};
        SELECT ${MAKE_DURABLE}; CLOSE unwind_guard; COMMIT`),
    );
    this.release(false);
  }

  async rollBack(): Promise<{ wasCut: boolean }> {
    const isMeant = this.isReleased || this.wasEndedByStep;
    try {
      if (!isMeant) await this.database.query(this.connection, 'ROLLBACK', undefined, ROLLBACK_TIMEOUT);
      if (!isMeant) return (this.release(false), { wasCut: false });
    } catch {
      // Closing the connection rolls back too.
    }
    this.abort();
    await this.aborting;
    return { wasCut: !isMeant };
  }

  abort(): void {
    if (this.isReleased) return;
    this.release(true);
    // The server notices a closed connection only after the running statement, and would hold its locks until then.
    this.aborting = settleStep(this.database, this.call).catch(() => {});
  }

  /** Deferred constraints are checked now, so that a violation is an error of the step's. */
  private async checkUsable(): Promise<void> {
    const text = `SET CONSTRAINTS ALL IMMEDIATE; SELECT set_config('role', ${this.connection.escapeLiteral(this.role)}, true)
      FROM pg_cursors WHERE name = 'unwind_guard'`;
    const results = (await this.connection.query(text).catch((error: unknown) => {
      throw sqlState(error) === IN_FAILED_TRANSACTION ? standardFailure('runtime', SWALLOWED) : error;
    })) as unknown as { rowCount: number }[];
    this.wasEndedByStep ||= results.at(-1)!.rowCount === 0;
    if (this.wasEndedByStep) throw endedByStep();
  }

  private memberForStep(name: string | symbol): unknown {
    const { connection } = this;
    // Kysely releases the client after each statement.
    if (name === 'release') return () => {};
    const member: unknown = Reflect.get(connection, name);
    if (typeof member !== 'function' || name === 'constructor') return member;
    return (...given: unknown[]): unknown => {
      if (name === 'end') throw endedByStep();
      // By now the connection may be in another step's transaction.
      if (name === 'query' && (!this.isStepRunning || this.isReleased))
        return Promise.reject(
          new Error("the step's transaction has ended: await every statement before the step returns"),
        );
      return Reflect.apply(member, connection, given);
    };
  }

  private async lastRows(statements: string): Promise<Record<string, unknown>[]> {
    const results = [await this.database.query(this.connection, statements)].flat();
    return results.at(-1)!.rows;
  }

  private release(isBroken: boolean): void {
    if (this.isReleased) return;
    this.isReleased = true;
    this.database.release(this.connection, isBroken);
    this.onRelease();
  }
}
