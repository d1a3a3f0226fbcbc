import { basename, relative } from 'node:path';
import { printable } from '../engine/log.ts';
import { defaultDatabase } from '../engine/open.ts';
import { isPostgresAddress, withoutPassword } from '../store/postgres/address.ts';
import type { CodeOptions, HostOptions } from './options.ts';
import { temporalWords } from './temporal-flags.ts';

/** The command as it was called, since `unwind` need not be on the PATH. */
function programWords(): string[] {
  const script = process.argv[1]!;
  if (basename(script) !== 'unwind')
    return ['node', relative('', script).startsWith('..') ? script : relative('', script)];
  return process.env.npm_command === undefined ? ['unwind'] : ['npx', 'unwind'];
}

function quoted(word: string): string {
  if (/^[\w./:@=,+-]+$/.test(word)) return word;
  if (printable(word) === word) return `'${word.replaceAll("'", "'\\''")}'`;
  const bytes = (sign: string) => Buffer.from(sign).toString('hex').replace(/../g, '\\x$&');
  return `$'${word.replace(/[^\w ./-]/gu, bytes)}'`;
}

/** A command that can be pasted into a shell, whatever its words hold. */
export function commandLine(verb: string, operands: string[], flags: string[]): string {
  const words = operands.some((word) => word.startsWith('-')) ? [...flags, '--', ...operands] : [...operands, ...flags];
  return [...programWords(), verb, ...words].map(quoted).join(' ');
}

/** The flags that give another command the same host and the same code. */
export const sharedFlags = ({ db, server, steps, workflows = [], ...others }: HostOptions & CodeOptions): string[] => [
  ...(steps === undefined ? [] : ['--steps', steps]),
  ...workflows.flatMap((path) => ['--workflows', path]),
  ...(db === defaultDatabase() ? [] : ['--db', isPostgresAddress(db) ? withoutPassword(db) : db]),
  ...(server === undefined ? [] : ['--server', server]),
  ...temporalWords(others),
];
