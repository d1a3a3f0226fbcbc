import { styleText } from 'node:util';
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

export const printJson = (value: unknown): void => console.log(JSON.stringify(value ?? null, undefined, 2));

/** A terminal gets the time of day, and a log the whole timestamp. A line about another run than `own` names that run. */
export function formatLine(
  { at, level, run, task, message }: LogLine,
  stream: NodeJS.WriteStream,
  own?: string,
): string {
  const time = stream.isTTY ? new Date(at).toLocaleTimeString('en-GB') : at;
  const subject = printable(taskName(task ?? '') || 'run').padEnd(TASK_WIDTH);
  const whose = run === undefined || run === own ? '' : ` [${run}]`;
  return `${paint('dim', time, stream)}  ${subject} ${paint(STYLES[level], printable(message + whose), stream)}`;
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

/** A command that can be pasted into a shell, whatever its words hold. */
export function commandLine(...words: (string | false | undefined)[]): string {
  const quoted = words
    .filter((word) => typeof word === 'string')
    .map((word) => (/^[\w./:@=,+-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return printable(['unwind', ...quoted].join(' '));
}
