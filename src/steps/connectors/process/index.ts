import { z } from 'zod';
import type { Json } from '../../../core/json.ts';
import type { Connector, ConnectorContext } from '../../context.ts';
import { parseInput } from '../http/input.ts';
import { resultOf, runToEnd } from './finish.ts';
import { type ProcessInput, processMembers, shellArguments } from './input.ts';
import { startAndLeave } from './start.ts';

async function run(program: string, args: string[], input: ProcessInput, step: ConnectorContext): Promise<Json> {
  const command = { program, args, environment: { UNWIND_IDEMPOTENCY_KEY: step.idempotencyKey, ...input.environment } };
  if (!input.await) return startAndLeave(command, input.stdin, step.signal).then(() => null);
  return resultOf(await runToEnd(command, { stdin: input.stdin, returns: input.return }, step), input.return, step);
}

const shellSchema = z.strictObject({ command: z.string(), ...processMembers });

/** One attempt of `run.shell`. */
export const runShell: Connector = (given, step) => {
  const input = parseInput(shellSchema, given, 'run.shell');
  return run('/bin/sh', shellArguments(input.command, input.arguments), input, step);
};

const scriptSchema = z.strictObject({ language: z.string(), code: z.string(), ...processMembers });

/** One attempt of `run.script`. The first argument is `process.argv[2]` or `sys.argv[1]`, as for a script in a file. */
export const runScript: Connector = (given, step) => {
  const input = parseInput(scriptSchema, given, 'run.script');
  return input.language === 'python'
    ? run('python3', ['-c', input.code, ...input.arguments], input, step)
    : run(process.execPath, [`--eval=${input.code}\n`, '--', 'script', ...input.arguments], input, step);
};
