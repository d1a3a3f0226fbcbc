import type { ComponentChildren } from 'preact';
import { type Cause, type IncidentView, isCoveredByPastCommit, type RunView, taskName } from '../../hosts/run-view.ts';
import { HeldRun } from '../backup/held.tsx';
import { links } from '../data/route.ts';
import { Causes } from '../parts/causes.tsx';
import { Data, Fold, Key, Verbatim } from '../parts/data.tsx';
import { RetryUnderWay } from '../parts/retry-under-way.tsx';
import { ShowMore } from '../parts/show-more.tsx';
import { Ago } from '../parts/time.tsx';
import { headline, MEANINGS } from '../parts/attention.ts';
import { BugRepairs, isBugInFile } from '../repair/bug.tsx';
import { RepairButtons } from '../repair/host.tsx';
import { correctOutput, repairsFor } from '../repair/repairs.ts';
import { WhenCancelIsNotEnough } from './force.tsx';

interface ProblemCardProps {
  kind: Cause['kind'];
  task: string;
  at?: string;
  blocks?: boolean;
  children: ComponentChildren;
}

const ProblemCard = ({ kind, task, at, blocks, children }: ProblemCardProps) => (
  <section class="card edged bad stack" aria-label={headline(kind, task)}>
    <div>
      <h2>
        {headline(kind, task)} {blocks && <span class="badge bad">blocks the run</span>}
      </h2>
      <p class="muted">
        {at && (
          <>
            <Ago at={at} /> ·{' '}
          </>
        )}
        {MEANINGS[kind]}
      </p>
    </div>
    {children}
  </section>
);

function Incident({ view, incident }: { view: RunView; incident: IncidentView }) {
  const { id: run, incidents } = view;
  const { id, kind, at, error, blocks, child, idempotencyKey, undoKey, retrying, canCorrectOutput } = incident;
  const task = taskName(incident.task);
  const isSentElsewhere = isCoveredByPastCommit(incident, incidents);
  const repairs = [...repairsFor(kind, task, blocks), ...(canCorrectOutput ? [correctOutput(task)] : [])].filter(
    ({ action }) => action !== 'retry' || !(isSentElsewhere || retrying),
  );
  const subject = { run, target: id, idempotencyKey: kind === 'failed-undo' ? undoKey : idempotencyKey };
  // The passes of a loop share a name, and only the input says which of them this is.
  const sent = view.attempts.findLast((one) => one.idempotencyKey && one.idempotencyKey === subject.idempotencyKey);
  return (
    <ProblemCard kind={kind} task={task} at={at} blocks={blocks}>
      {child !== undefined && (
        <p>
          This is the <bdi>{task}</bdi> of the child run <a href={links.run(child)}>{child}</a>.
        </p>
      )}
      {retrying && <RetryUnderWay />}
      <Causes error={error} />
      {sent?.input !== undefined && (
        <Fold summary={`The input of ${taskName(sent.task)}`}>{() => <Data value={sent.input} />}</Fold>
      )}
      <div class="foot">
        <p class="muted">
          {idempotencyKey && (
            <>
              Idempotency key of <bdi>{task}</bdi>: <Key value={idempotencyKey} />
            </>
          )}
          {undoKey && (
            <>
              <br />
              Its undo was last sent under <Key value={undoKey} />
            </>
          )}
        </p>
        <RepairButtons repairs={repairs} subject={subject} leads={!retrying} />
      </div>
    </ProblemCard>
  );
}

const Bug = ({ view, bug: { error, stack } }: { view: RunView; bug: NonNullable<RunView['bug']> }) => (
  <ProblemCard kind="bug" task="">
    <Causes error={error} />
    {stack && !isBugInFile(error) && <Fold summary="Stack">{() => <Verbatim text={stack} />}</Fold>}
    <BugRepairs view={view} subject={{ run: view.id }} />
  </ProblemCard>
);

/** What needs an operator, and why the run ended badly. */
export function Problems({ view }: { view: RunView }) {
  const { bug, incidents, error, status } = view;
  return (
    <>
      {view.held && <HeldRun view={view} />}
      <WhenCancelIsNotEnough view={view} />
      {bug && <Bug view={view} bug={bug} />}
      <ShowMore items={incidents} atFirst={5} noun="incident">
        {(incident) => <Incident key={incident.id} view={view} incident={incident} />}
      </ShowMore>
      {error && status === 'faulted' && (
        <section class="card stack" aria-label="Why it faulted">
          <h2>Why it faulted</h2>
          <Causes error={error} />
        </section>
      )}
    </>
  );
}
