import { type Command, InvalidArgumentError, Option } from 'commander';
import { toMilliseconds } from '../core/duration.ts';
import { messageOf } from '../core/failure.ts';
import { parseJson } from '../core/json-text.ts';
import { toPayload } from '../core/payload.ts';
import { DEFAULT_DATABASE, defaultDatabase } from '../engine/open.ts';
import { type TemporalFlags, withTemporalFlags } from './temporal-flags.ts';

export interface HostOptions extends TemporalFlags {
  db: string;
  server?: string;
}

export interface CodeOptions {
  steps?: string;
  workflows?: string[];
}

/** Wrapped, because commander treats null as an option that was not given. */
export type GivenJson = { value: unknown };

export const readJson = (text: string): GivenJson => ({ value: toPayload(parseJson(text), 'it') });

const parsing =
  <Value>(parse: (text: string) => Value) =>
  (text: string): Value => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };

export const parseJsonFlag = parsing(readJson);
export const parseDuration = parsing(toMilliseconds);

/** For a flag that may be given several times. */
export const repeated = (given: string, earlier: string[] = []): string[] => [...earlier, given];

export const wholeNumber = (least: number, most = Number.MAX_SAFE_INTEGER) =>
  parsing((text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new Error(`It is a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ''}.`);
  });

const parseServer = parsing((text) => {
  const url = URL.parse(/^\w+:\/\//.test(text) ? text : `http://${text}`);
  if (!url || !/^https?:$/.test(url.protocol)) throw new Error('It is a URL, such as http://localhost:8080.');
  if (url.username || url.password) throw new Error('The token goes in UNWIND_TOKEN.');
  return url.origin + url.pathname.replace(/\/(api\/?)?$/, '');
});

/** A command that touches runs, on a host or through a server. */
export function runCommand(program: Command, usage: string, description: string): Command {
  const server = new Option('--server <url>', 'go through this `unwind serve`, with the token in UNWIND_TOKEN');
  return hostCommand(program, usage, description).addOption(
    server.argParser(parseServer).conflicts(['db', 'temporal', 'steps', 'workflows', 'virtualTime']),
  );
}

/** UNWIND_DB is the default, so that it conflicts with no flag. The help names the variable, whose value may hold a password. */
export const databaseOption = (description: string): Option =>
  new Option('--db <database>', description).default(defaultDatabase(), `UNWIND_DB, or "${DEFAULT_DATABASE}"`);

/** A command that needs the host itself. */
export function hostCommand(program: Command, usage: string, description: string): Command {
  const db = databaseOption('the SQLite file, or a postgres:// address').conflicts('temporal');
  return withTemporalFlags(program.command(usage).description(description).addOption(db), parseDuration);
}

export function withCode(command: Command): Command {
  return command
    .option('--steps <module>', 'the JavaScript or TypeScript module that exports the steps')
    .option('--workflows <path>', 'a file or folder of workflows (repeatable)', repeated);
}
