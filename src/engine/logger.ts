import { Console } from 'node:console';
import { EngineError } from '../core/engine-error.ts';
import type { LogLevel } from '../core/notes.ts';
import { withData } from '../hosts/journal/timeline.ts';
import type { LogLine } from '../hosts/run-view.ts';
import { printable } from './log.ts';

/** A logger of pino or winston, `console`, or any object whose methods take `(message, fields)`. */
export type Logger = Record<LogLevel, (message: string, fields: never) => unknown>;

type Write = (...given: unknown[]) => unknown;
type Arrange = (message: string, fields: object) => unknown[];

const LEVELS: LogLevel[] = ['debug', 'info', 'warn', 'error'];

/** Each takes the fields in a place of its own. Two would take a `%s` in the message for a placeholder. */
function argumentsFor(logger: object): Arrange {
  if ('bindings' in logger) return (message, fields) => [fields, message];
  if ('transports' in logger) return (message, fields) => [{ ...fields, message }];
  if (logger instanceof Console) return (message, fields) => ['%s', printable(message), fields];
  return (message, fields) => [message, fields];
}

/** The option `log` as a function. A logger has its own clock, and gets the data as a field and not in the message. */
export function toLogFunction(log: Logger | ((line: LogLine) => void)): (line: LogLine) => void {
  if (typeof log === 'function') return log;
  const logger = Object(log) as Record<LogLevel, Write>;
  if (!LEVELS.every((level) => typeof logger[level] === 'function'))
    throw new EngineError('invalid', `\`log\` is a function, or a logger with the methods ${LEVELS.join(', ')}`);
  const arrange = argumentsFor(logger);
  return ({ level, message, workflow, run, task, step, attempt, data, stack }) => {
    const fields = Object.entries({ workflow, run, task, step, attempt, data, stack });
    const text = message.slice(0, message.length - withData('', data).length);
    logger[level](...arrange(text, Object.fromEntries(fields.filter(([, value]) => value !== undefined))));
  };
}
