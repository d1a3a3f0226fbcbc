import { useMutation, useQuery } from '@tanstack/preact-query';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import type { BulkRepairResult } from '../../server/api.ts';
import { cache } from '../data/queries.ts';
import type { Params } from '../data/route.ts';
import { focusHeading } from '../keyboard.ts';
import { Fold, Key, Verbatim } from '../parts/data.tsx';
import { onSubmit } from '../parts/form.ts';
import { Loaded } from '../parts/loaded.tsx';
import { counted, sentence } from '../parts/words.ts';
import type { RepairOption } from './repairs.ts';
import { parseOutput, type RepairSubject, runsOf, send } from './send.ts';

export interface Proposal {
  repair: RepairOption;
  subject: RepairSubject;
  onDone?: () => void;
}

function Scope({ runs }: { runs: string[] }) {
  if (runs.length === 0) return <p>No run is in this state any more.</p>;
  if (runs.length === 1)
    return (
      <p>
        In the run{' '}
        <strong>
          <bdi>{runs[0]}</bdi>
        </strong>
        :
      </p>
    );
  return (
    <Fold
      summary={
        <>
          In each of <strong>{counted(runs.length, 'run')}</strong>:
        </>
      }
    >
      {() => <Verbatim text={runs.join('\n')} />}
    </Fold>
  );
}

const Progress = ({ accepted, refused }: BulkRepairResult) => (
  <div role="status" class="stack">
    <p>
      <strong>
        Accepted for {counted(accepted.length, 'run')}
        {refused.length > 0 && `, refused for ${counted(refused.length, 'run')}`}.
      </strong>
    </p>
    {refused.length > 0 && <Verbatim text={refused.map(({ id, reason }) => `${id}: ${reason}`).join('\n')} />}
  </div>
);

const Consequences = ({ consequences, risk }: RepairOption) => (
  <div id="repair-consequences" class="stack">
    <ul>
      {consequences.map((text) => (
        <li key={text}>{text}</li>
      ))}
    </ul>
    {risk && <p class="banner warn">{risk}</p>}
  </div>
);

export function RepairDialog({ repair, subject, onDone, onClose }: Proposal & { onClose: (notice?: string) => void }) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [progress, setProgress] = useState<BulkRepairResult>();
  const [opening] = useState(Math.random);
  const runs = useQuery({
    queryKey: ['subject', opening],
    queryFn: () => runsOf(subject),
    staleTime: 'static',
    // Asked again only until there is an answer, since the runs must not change under the operator's eyes.
    refetchInterval: ({ state }) => state.data === undefined && 1000,
  });
  const sending = useMutation({
    networkMode: 'always',
    async mutationFn({ note, output, pastWindow }: Params) {
      const given = {
        note: note?.trim() || undefined,
        output: output === undefined ? undefined : parseOutput(output),
        pastWindow: pastWindow ? true : undefined,
      };
      const { accepted, refused } = await send(repair, subject, runs.data!, given, setProgress);
      onDone?.();
      if (refused.length === 0)
        dialog.current?.close(`${repair.label}: accepted for ${counted(accepted.length, 'run')}.`);
    },
    onSettled: () => void cache.invalidateQueries(),
  });
  useLayoutEffect(() => dialog.current!.showModal(), []);
  // Going to another page closes the dialog, unless it has yet to say what came of a repair.
  useLayoutEffect(() => {
    const leave = () => sending.isPending || dialog.current!.close();
    addEventListener('hashchange', leave);
    return () => removeEventListener('hashchange', leave);
  }, [sending.isPending]);

  const isSent = progress !== undefined && !sending.isPending;
  const maySend = !!runs.data?.length && !sending.isPending && !progress;
  const closed = () => {
    // The button that opened the dialog disappears after a repair, so the focus must move.
    if (dialog.current!.returnValue) focusHeading();
    onClose(dialog.current!.returnValue);
  };
  return (
    <dialog
      ref={dialog}
      aria-labelledby="repair-title"
      aria-describedby="repair-consequences"
      onCancel={(event) => sending.isPending && event.preventDefault()}
      onClose={closed}
      // A key that is held down, or the second half of a double click, must not confirm what the first half opened.
      onKeyDown={(event) => event.repeat && event.key === 'Enter' && event.preventDefault()}
      onClick={(event) => event.detail > 1 && event.preventDefault()}
    >
      <form class="stack" onSubmit={onSubmit((fields) => maySend && sending.mutate(fields))}>
        <h2 id="repair-title">{repair.label}</h2>
        <Loaded query={runs}>{(ids) => <Scope runs={ids} />}</Loaded>
        <Consequences {...repair} />
        {'run' in subject && subject.idempotencyKey && (
          <p class="muted">
            The idempotency key is <Key value={subject.idempotencyKey} />
          </p>
        )}
        {repair.as === 'succeeded' && (
          <label class="field">
            Its output, as JSON
            <textarea
              name="output"
              rows={4}
              required
              spellcheck={false}
              placeholder='{ "paymentId": "…" }, or null'
              autofocus
            />
          </label>
        )}
        {repair.reliesOnKey && (
          <label class="inline">
            <input type="checkbox" name="pastWindow" /> The provider says that it did not happen: send it past the key’s
            window too
          </label>
        )}
        <label class="field">
          Note for the history (optional)
          <input name="note" autocomplete="off" autofocus />
        </label>
        {progress && <Progress {...progress} />}
        {sending.error && (
          <p class="banner bad" role="alert">
            {sentence(sending.error.message)}
          </p>
        )}
        <div class="actions end">
          <button type="button" disabled={sending.isPending} onClick={() => dialog.current!.close()}>
            {isSent ? 'Close' : 'Go back'}
          </button>
          {!isSent && (
            <button class={repair.risk ? 'primary risky' : 'primary'} disabled={!maySend}>
              {repair.label}
              {runs.data && runs.data.length > 1 && ` (${counted(runs.data.length, 'run')})`}
            </button>
          )}
        </div>
      </form>
    </dialog>
  );
}
