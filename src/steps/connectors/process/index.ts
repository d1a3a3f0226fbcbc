import { z } from 'zod';
import type { Json } from '../../../core/json.ts';
import type { Connector, ConnectorContext } from '../../context.ts';
import { endpointSchema } from '../authentication/policy.ts';
import { parseInput } from '../http/input.ts';
import { locate, readText } from '../shared/source.ts';
import { resultOf, runToEnd } from './finish.ts';
import { type ProcessInput, processMembers, shellArguments } from './input.ts';
import { startDetached } from './start.ts';

async function run(program: string, args: string[], input: ProcessInput, step: ConnectorContext): Promise<Json> {
  const command = { program, args, environment: { UNWIND_IDEMPOTENCY_KEY: step.idempotencyKey, ...input.environment } };
  if (!input.await) return startDetached(command, input.stdin, step.signal).then(() => null);
  return resultOf(await runToEnd(command, { stdin: input.stdin, returns: input.return }, step), input.return, step);
}

const shellSchema = z.strictObject({ command: z.string(), ...processMembers });

/** One attempt of `run.shell`. */
export const runShell: Connector = (given, step) => {
  const input = parseInput(shellSchema, given, 'run.shell');
  return run('/bin/sh', shellArguments(input.command, input.arguments), input, step);
};

const scriptSchema = z.strictObject({
  language: z.string(),
  code: z.string().optional(),
  source: endpointSchema.optional(),
  ...processMembers,
});

/** One attempt of `run.script`. The first argument is `process.argv[2]` or `sys.argv[1]`, as for a script in a file. */
export const runScript: Connector = async (given, step) => {
  const input = parseInput(scriptSchema, given, 'run.script');
  const code = input.code ?? (await readText(locate('script', input.source!, step), step)).text;
  return input.language === 'python'
    ? run('python3', ['-c', code, ...input.arguments], input, step)
    : run(process.execPath, [`--eval=${code}\n`, '--', 'script', ...input.arguments], input, step);
};
