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
