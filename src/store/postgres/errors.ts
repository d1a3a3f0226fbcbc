import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { Unreachable } from '../store.ts';

/** The server's code for an error. It is empty for an error of the connection or of pg. */
export function sqlState(error: unknown): string {
  const { code, severity } = (error ?? {}) as { code?: string; severity?: string };
  return severity === undefined ? '' : (code ?? '');
}

/** A connection that broke, a server that is starting, stopping, full or now a standby, or a deadlock. */
const PASSING = /^(|08...|57P0[1235]|53300|25006|25P03|40001|40P01)$/;

/** Whether the same work may succeed on another connection, or a moment later. */
export const isPassing = (error: unknown): boolean => PASSING.test(sqlState(error));

const GRANT_ADVICE =
  '. Its role lacks a right: `unwind migrate`, run by an owner with --grant ROLE, gives those that it needs';

export const missingRight = (name: string, reason: string): EngineError =>
  new EngineError('unavailable', `the database ${name} cannot be used: ${reason}${GRANT_ADVICE}`);

function adviceFor(cause: unknown): string {
  const code = sqlState(cause);
  // The second is pg's own error, for a server that asks for a password when there is none.
  if (code.startsWith('28') || /client password must be/.test(messageOf(cause)))
    return '. Check the user, and the password in the address or in PGPASSWORD';
  if (code === '3D000') return '. Create the database, or name another: Unwind creates only its schema';
  if (code === '42501') return GRANT_ADVICE;
  return '';
}

/** Node's error for a name with several addresses has no message of its own. */
const reasonOf = (cause: unknown): string =>
  cause instanceof AggregateError ? cause.errors.map(messageOf).join(', ') : messageOf(cause);

/** Any error from pg, as one that names the database. */
export function storageError(name: string, cause: unknown): EngineError {
  if (cause instanceof EngineError) return cause;
  const message = `the database ${name} cannot be used: ${reasonOf(cause)}${adviceFor(cause)}`;
  return isPassing(cause) ? new Unreachable(message, { cause }) : new EngineError('unavailable', message, { cause });
}
