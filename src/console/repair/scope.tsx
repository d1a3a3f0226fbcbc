import type { RepairPreview } from '../../server/api.ts';
import { Fold, Verbatim } from '../parts/data.tsx';
import { ShowMore } from '../parts/show-more.tsx';
import { counted, formatCount } from '../parts/words.ts';
import type { Reach } from './send.ts';

type Alike = RepairPreview['errors'][number];

interface Props {
  reach: Reach;
  /** The runs that the operator has not left out. */
  runs: string[];
  /** Absent once the choice is fixed. */
  onChoose?: (runs: string[], isChosen: boolean) => void;
}

function Runs({ runs }: { runs: string[] }) {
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

const AlikeText = ({ runs, targets, examples }: Alike) => (
  <span>
    <strong>{counted(runs.length, 'run')}</strong>
    {targets > runs.length && `, ${formatCount(targets)} times in all`}
    {runs.length > 1 ? ', such as ' : ', '}
    <bdi>{runs[0]}</bdi>: <bdi>{examples.join('; ')}</bdi>
  </span>
);

/** What a repair will touch. Where a group's errors are worded in several ways, each can be left out. */
export function Scope({ reach: { runs: all, errors = [] }, runs, onChoose }: Props) {
  if (all.length === 0) return <p>No run is in this state any more.</p>;
  const read = errors.reduce((sum, alike) => sum + alike.runs.length, 0);
  const mayChoose = errors.length > 1 && read === all.length;
  const chosen = new Set(runs);
  return (
    <>
      {errors.length > 0 && (
        <div class="reach stack" role="group" aria-label="Their errors">
          {errors.length > 1 && (
            <p class="banner warn">
              These errors are worded differently, and may have different causes.
              {mayChoose && ' Untick those that this repair is not for.'}
            </p>
          )}
          <ShowMore items={errors} atFirst={5} noun="error">
            {(alike) =>
              mayChoose ? (
                <label key={alike.runs[0]} class="check">
                  <input
                    type="checkbox"
                    checked={chosen.has(alike.runs[0]!)}
                    disabled={!onChoose}
                    onChange={(event) => onChoose?.(alike.runs, event.currentTarget.checked)}
                  />
                  <AlikeText {...alike} />
                </label>
              ) : (
                <p key={alike.runs[0]}>
                  <AlikeText {...alike} />
                </p>
              )
            }
          </ShowMore>
          {read < all.length && (
            <p class="muted">
              The errors of {counted(all.length - read, 'older run')} have the same types and statuses, and were not
              read.
            </p>
          )}
        </div>
      )}
      {runs.length > 0 && <Runs runs={runs} />}
    </>
  );
}
