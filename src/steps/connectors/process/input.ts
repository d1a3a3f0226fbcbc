import { z } from 'zod';
import { stringifyJson } from '../../../core/json-text.ts';
import { isObject, type Json } from '../../../core/json.ts';

const asText = (value: Json) => (typeof value === 'string' ? value : stringifyJson(value));

/**
 * Passes text unchanged, and any other value as JSON. Null is refused, so that `rm -r "$1"` never gets "null" for a
 * missing value.
 */
export const textArgument = z
  .custom<Json>((value) => value !== null, 'is null, which is most likely a missing value')
  .transform(asText);

/** The standard's catalog functions give `arguments` as a map, which becomes a list of options. */
const asOptions = (given: unknown) =>
  isObject(given)
    ? Object.entries(given)
        .filter(([, value]) => value !== null && value !== false)
        .map(([name, value]) => (value === true ? `--${name}` : `--${name}=${asText(value)}`))
    : given;

/** What every kind of process takes. */
export const processMembers = {
  arguments: z.preprocess(asOptions, z.array(textArgument).default([])),
  environment: z.record(z.string().regex(/^[^=\0]+$/), textArgument).default({}),
  stdin: z
    .custom<Json>()
    .optional()
    .transform((value) => asText(value ?? '')),
  await: z.boolean().default(true),
  return: z.enum(['stdout', 'stderr', 'code', 'all', 'none']).default('stdout'),
};

export type ProcessInput = z.infer<z.ZodObject<typeof processMembers>>;

function isOneCommand(command: string): boolean {
  const unquoted = command.replace(/'[^']*'|"(?:[^"\\`]|\\.)*"|\\./gs, '_');
  // If the command had only variable assignments, the shell would run the first appended argument.
  return /^[^;&|<>#`()\n]+$/.test(unquoted) && !unquoted.split(/\s+/).every((word) => /^\w+=/.test(word));
}

/**
 * The arguments of `sh` for a command, which reads its data as `$1` and so on. A single simple command that uses none
 * of those variables gets the data appended as arguments.
 */
export function shellArguments(command: string, args: string[]): string[] {
  const isSimple = args.length > 0 && !command.includes('$') && isOneCommand(command.trim());
  return ['-c', '--', isSimple ? `${command.trim()} "$@"` : command, 'sh', ...args];
}
