import { types } from 'node:util';
import type { Json } from '../core/json.ts';
import { loggable } from '../core/loggable.ts';
import type { LogLevel } from '../core/notes.ts';
import { LONGEST_TEXT } from '../core/recordable.ts';
import type { StepContext } from './context.ts';
import { inspectMasked } from './log-masking.ts';
import type { AttemptSecrets } from './secrets.ts';

/** What a step has logged, with its secrets masked. */
export interface StepLine {
  level: LogLevel;
  message: string;
  data?: Json;
  stack?: string;
}

/** An error's other members are left out: a client's error often holds the whole request, with its headers. */
const plain = (value: unknown) => (types.isNativeError(value) ? { name: value.name, message: value.message } : value);

/** Finds an error that is the data, or one of its members. */
function takeError(data: unknown): { rest: unknown; error?: Error } {
  const members = data?.constructor === Object ? Object.entries(data) : [];
  const error = [data, ...members.map(([, value]): unknown => value)].find(types.isNativeError);
  if (!error || error === data) return { rest: plain(data), error };
  return { rest: Object.fromEntries(members.map(([name, value]) => [name, plain(value)])), error };
}

export function stepLog(secrets: AttemptSecrets, write: (line: StepLine) => void): StepContext['log'] {
  const masked = (text: string) => secrets.maskText(text).slice(0, LONGEST_TEXT);
  const logger = (level: LogLevel) => (message: unknown, data?: unknown) => {
    const { rest, error } = takeError(data);
    write({
      level,
      message: masked(typeof message === 'string' ? message : inspectMasked(message)),
      data: rest === undefined ? undefined : secrets.mask(loggable(rest)),
      stack: typeof error?.stack === 'string' ? masked(error.stack) : undefined,
    });
  };
  return { debug: logger('debug'), info: logger('info'), warn: logger('warn'), error: logger('error') };
}
