import { DEFAULT_DATABASE } from '../engine/open.ts';
import type { IncidentView, RunView } from '../hosts/run-view.ts';
import type { CodeOptions, HostOptions } from './options.ts';
import { commandLine } from './print.ts';

export const hostWords = ({ db }: HostOptions): string[] => (db === DEFAULT_DATABASE ? [] : ['--db', db]);

export const codeWords = ({ steps, workflows = [] }: CodeOptions): string[] => [
  ...(steps === undefined ? [] : ['--steps', steps]),
  ...workflows.flatMap((path) => ['--workflows', path]),
];

const REMEDIES: Record<IncidentView['kind'], { retry: string; resolve: string }> = {
  'failed-undo': { retry: 'to run the undo again', resolve: 'once it is undone by hand' },
  'unknown-outcome': {
    retry: 'to send it again under its key',
    resolve: 'with --output JSON if it happened, or --failed if not',
  },
  'past-commit': {
    retry: 'to try the failed step again',
    resolve: 'with --output JSON if it was done by hand, or alone to let the run fault',
  },
};

/** What an operator can do about a run that needs one. */
export function adviceFor({ id, bug, incidents }: RunView, options: HostOptions & CodeOptions): string[] {
  const command = (verb: string, ...words: string[]) =>
    commandLine(verb, id, ...words, ...hostWords(options), ...codeWords(options));
  const lines = incidents.flatMap(({ id: target, kind }) =>
    Object.entries(REMEDIES[kind]).map(([verb, purpose]) => `${command(verb, target)}   # ${purpose}`),
  );
  if (!bug) return lines;
  const isInFile = !bug.error.type.startsWith('urn:unwind:');
  return [
    isInFile
      ? `${command('move', 'CORRECTED-FILE')}   # to carry on with a corrected file`
      : 'Nothing was undone. Correct the code and run it again: the run carries on from here.',
    ...lines,
  ];
}
