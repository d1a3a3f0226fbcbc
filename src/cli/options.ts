import { type Command, InvalidArgumentError } from 'commander';
import { toMilliseconds } from '../core/duration.ts';
import { messageOf } from '../core/failure.ts';
import { DEFAULT_DATABASE } from '../engine/open.ts';
import { readJson } from './json.ts';

export interface HostOptions {
  db: string;
}

export interface CodeOptions {
  steps?: string;
  workflows?: string[];
}

const parsing =
  <Value>(parse: (text: string) => Value) =>
  (text: string): Value => {
    try {
      return parse(text);
    } catch (error) {
      throw new InvalidArgumentError(messageOf(error));
    }
  };

export const parseJson = parsing(readJson);
export const parseDuration = parsing(toMilliseconds);

export const wholeNumber = (least: number, most = Number.MAX_SAFE_INTEGER) =>
  parsing((text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new Error(`It is a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ''}.`);
  });

/** A command that touches runs. */
export function runCommand(program: Command, usage: string, description: string): Command {
  return program.command(usage).description(description).option('--db <file>', 'the SQLite database', DEFAULT_DATABASE);
}

export function withCode(command: Command): Command {
  return command
    .option('--steps <module>', 'the JavaScript or TypeScript module that exports the steps')
    .option(
      '--workflows <path>',
      'a file or folder of workflows (repeatable)',
      (path: string, earlier: string[] = []) => [...earlier, path],
    );
}
