import { isFinished } from '../core/status.ts';
import { type IncidentView, isCoveredByPastCommit, type RunView } from '../hosts/run-view.ts';
import { commandLine, sharedFlags } from './command-line.ts';
import type { CodeOptions, HostOptions } from './options.ts';

type AdviceFlags = HostOptions & CodeOptions & { wait?: boolean };
type Remedy = [verb: string, flags: string[], purpose: string];

const REMEDIES: Record<IncidentView['kind'], Remedy[]> = {
  'failed-undo': [
    ['retry', [], 'to run the undo again'],
    ['resolve', [], 'once it is undone by hand'],
  ],
  'unknown-outcome': [
    ['retry', [], 'to send it again under its key'],
    ['resolve', ['--output', 'JSON'], 'if it happened, with what it gave'],
    ['resolve', ['--failed'], 'if it had no effect'],
  ],
  'past-commit': [
    ['retry', [], 'to try the failed step again'],
    ['resolve', ['--output', 'JSON'], 'if it was done by hand, with what it gave'],
    ['resolve', [], 'to give up, and let the run fault'],
  ],
  'needs-review': [['resolve', [], 'once it is checked, and put right by hand']],
};

const CORRECTION: Remedy = ['retry', ['--output', 'JSON'], 'if the output that was given to resolve was wrong'];

const PAST_WINDOW: Remedy = ['retry', ['--past-window'], 'if the provider says that it did not happen'];

/** Offers no command that would be refused without saying what must come first. */
function remediesFor(incident: IncidentView, all: IncidentView[]): Remedy[] {
  const { kind, keyExpiresAt, canCorrectOutput } = incident;
  const [first, ...others] = REMEDIES[kind];
  if (isCoveredByPastCommit(incident, all)) return others;
  const isBehindOthers =
    kind === 'past-commit' && all.some((one) => one !== incident && !isCoveredByPastCommit(one, all));
  if (isBehindOthers)
    return REMEDIES[kind].map(([verb, flags, purpose]) => [verb, flags, `after the other repairs, ${purpose}`]);
  const hasExpired = keyExpiresAt !== undefined && Date.parse(keyExpiresAt) <= Date.now();
  return [hasExpired ? PAST_WINDOW : first!, ...others, ...(canCorrectOutput ? [CORRECTION] : [])];
}

/** The command that continues a run. It also lifts a suspension. */
export const carryOnCommand = (id: string, options: AdviceFlags): string =>
  commandLine('resume', [id], ['--wait', ...sharedFlags(options)]);

/** How to go on with a run that no process is working on. The database does not know where its code is. */
export function carryOnAdvice(id: string, options: AdviceFlags): string[] {
  const hint = 'Add --steps MODULE if it calls steps of yours, and --workflows FILE if it is in TypeScript.';
  return [carryOnCommand(id, options), ...(options.steps === undefined && options.server === undefined ? [hint] : [])];
}

/** The advice for a run that is held in a restored backup. */
export const heldAdvice = (id: string, options: AdviceFlags): string[] => [
  'The run is held, since this database is a restored backup. Check what became of it after the backup, then:',
  commandLine('release', [id], sharedFlags(options)),
];

/** Whether the run needs only a process to work on it. */
export const needsWorker = ({ status, owned, held }: RunView): boolean =>
  !owned && !held && !isFinished(status) && status !== 'blocked' && status !== 'suspended';

/** The commands that an operator can use on a run that needs attention. */
export function adviceFor({ id, bug, incidents, committed, status }: RunView, options: AdviceFlags): string[] {
  const shared = [...(options.wait && options.steps === undefined ? ['--wait'] : []), ...sharedFlags(options)];
  const line = (operand: string, [verb, flags, purpose]: Remedy) =>
    `${commandLine(verb, [id, operand], [...flags, ...shared])}   # ${purpose}`;
  const repairs = incidents.flatMap((one) => remediesFor(one, incidents).map((remedy) => line(one.id, remedy)));
  if (!bug) return repairs;
  const force = `${commandLine('cancel', [id], ['--force', ...shared])}   # to give it up, and run its recorded undos`;
  if (!committed && !isFinished(status)) repairs.push(force);
  const isInFile = !bug.error.type.startsWith('urn:unwind:');
  if (isInFile) return [line('CORRECTED-FILE', ['move', [], 'to carry on with a corrected file']), ...repairs];
  return [
    'Once the code is correct and complete, this carries on from here:',
    ...carryOnAdvice(id, options),
    ...repairs,
  ];
}
