import { styleText } from 'node:util';
import { jsonInPieces } from '../core/json-pieces.ts';
import { stringifyJson } from '../core/json-text.ts';
import { printable } from '../engine/log.ts';
import { type LogLine, taskName } from '../hosts/run-view.ts';

type Style = Parameters<typeof styleText>[0];

const STYLES: Record<LogLine['level'], Style | undefined> = {
  debug: 'dim',
  info: undefined,
  warn: 'yellow',
  error: 'red',
};
const TASK_WIDTH = 16;

export function paint(style: Style | undefined, text: string, stream: NodeJS.WriteStream = process.stdout): string {
  return style && stream.isTTY && stream.hasColors() ? styleText(style, text) : text;
}

export const printableLines = (text: string): string[] => text.split('\n').map(printable);

/** JSON allows some terminal control characters. Escaping them does not change the parsed text. */
export function printJson(value: unknown): void {
  console.log(printableLines(stringifyJson(value ?? null, 2)).join('\n'));
}

/** Like `printJson`, but streams the text in pieces. */
export async function printLongJson(value: object): Promise<void> {
  // As with `console.log`, it is no error if the reader stops early.
  process.stdout.once('error', () => {});
  for (const piece of jsonInPieces(value, 2)) {
    const failure = await new Promise((resolve) => process.stdout.write(printableLines(piece).join('\n'), resolve));
    if (failure) return;
  }
  console.log();
}

export const printError = (message: string): void => console.error(`error: ${printableLines(message).join('\n  ')}`);

/**
 * `own` is the id of the run being followed. With it, a terminal shows only the time of day, and a line about another
 * run names that run.
 */
export function formatLine(
  { at, level, run, task, child, message }: LogLine,
  stream: NodeJS.WriteStream,
  own?: string,
): string {
  const time = stream.isTTY && own !== undefined ? new Date(at).toLocaleTimeString('en-GB') : at;
  const subject = printable(taskName(task ?? '') || 'run').padEnd(TASK_WIDTH);
  const whose = run === undefined || run === own ? '' : ` [${run}]`;
  const part = child === undefined ? '' : ` [for the child run ${child}]`;
  return `${paint('dim', time, stream)}  ${subject} ${paint(STYLES[level], printable(message + part + whose), stream)}`;
}

export function formatTable(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = cells.reduce<number[]>(
    (widest, row) => row.map((cell, column) => Math.max(cell.length, widest[column] ?? 0)),
    [],
  );
  return cells.map((row) =>
    row
      .map((cell, column) => cell.padEnd(widths[column]!))
      .join('  ')
      .trimEnd(),
  );
}
