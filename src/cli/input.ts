import { type Command, Option } from 'commander';
import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import { readText } from '../engine/load.ts';
import { type GivenJson, parseJsonFlag, readJson } from './options.ts';

export interface InputOptions {
  input?: GivenJson;
  inputFile?: string;
}

export const withInput = (command: Command): Command =>
  command
    .addOption(new Option('--input <json>', "the run's input").argParser(parseJsonFlag).conflicts('inputFile'))
    .option('--input-file <file>', "a file with the run's input, as JSON");

export async function readInput({ input, inputFile }: InputOptions): Promise<GivenJson | undefined> {
  if (inputFile === undefined) return input;
  const text = await readText(inputFile);
  try {
    return readJson(text);
  } catch (error) {
    throw new EngineError('invalid', `cannot read ${inputFile} as JSON: ${messageOf(error)}`);
  }
}
