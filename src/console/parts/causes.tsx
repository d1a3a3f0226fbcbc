import { isObject } from '../../core/json.ts';
import { chainOf, type Problem, shortType } from '../../core/problem.ts';
import { taskName } from '../../hosts/run-view.ts';
import { Data, Fold } from './data.tsx';

const LONGEST_TEXT = 600;
const MOST_LINES = 5;

/**
 * An HTTP error's detail is the raw body. If the body was a problem, it is also the error's cause, and is shown only
 * there.
 */
function textOf({ title, detail, cause, data }: Problem): string {
  const isRepeated = cause && isObject(data) && isObject(data.body) && data.body.type === cause.type;
  const text = (isRepeated ? title : (detail ?? title)) ?? '';
  const shown = text.slice(0, LONGEST_TEXT).split('\n', MOST_LINES).join('\n');
  return shown.length < text.trimEnd().length ? `${shown}…` : shown;
}

const Link = ({ problem, lead }: { problem: Problem; lead?: string }) => (
  <li>
    {lead && <span class="muted">{lead} </span>}
    <code class="type">{shortType(problem.type)}</code> <span class="muted">{problem.status}</span>
    {problem.instance && (
      <span class="muted" title={problem.instance}>
        {' '}
        at <bdi>{taskName(problem.instance)}</bdi>
      </span>
    )}
    {problem.retryable === false && !lead && <span class="muted"> · not retryable</span>}
    {textOf(problem) && <p class="detail">{textOf(problem)}</p>}
  </li>
);

/** An error and its causes, outermost first. */
export const Causes = ({ error, isBrief }: { error: Problem; isBrief?: boolean }) => (
  <div>
    <ol class="causes" aria-label="Chain of causes">
      {chainOf(error).map((problem, depth) => (
        <Link key={depth} problem={problem} lead={depth > 0 ? 'caused by' : undefined} />
      ))}
    </ol>
    {!isBrief && <Fold summary="The whole error">{() => <Data value={error} />}</Fold>}
  </div>
);
