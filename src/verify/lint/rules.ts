/** A note is advice that a sound workflow may do without. It is reported only on request. */
export type Severity = 'error' | 'warning' | 'note';

export interface Rule {
  severity: Severity;
  reason: string;
  fix: string;
}

const rule = (severity: Severity) => (reason: string, fix: string) => ({ severity, reason, fix });
const [error, warning, note] = [rule('error'), rule('warning'), rule('note')];

/** An undo by itself is the wrong advice for a monthly charge: a cancel would refund every month so far. */
export const RECURRING_FIX =
  'It recurs, so an undo alone would take back every period so far. Make each period a final part, with `final: true`, and give it an undo inside that part. If it may always stay, mark it `undo: false`.';

export const RULES = {
  'effect-without-undo': warning(
    'The run would fail with the effect left in place.',
    'Give it an `undo`. If it changes nothing, mark it `readOnly: true`; if it may stay, `undo: false`; if it cannot be taken back, `commit: true`.',
  ),
  'end-with-undos': error(
    'A run that completes undoes nothing, so the earlier effects stay although the work failed.',
    'Fail the run, with `rethrow: true` or `raise` in a file or `throw` in code. Effects that are meant to stay belong in a final part.',
  ),
  'recurring-undo': warning(
    'A cancel or a failure in any period undoes all the earlier ones too, such as every month of a subscription.',
    'Make each period a final part: `final: true` on its task, or `run.scope(fn, { final: true })`.',
  ),
  'effect-repeated': error(
    'After a timeout or a lost reply the first call may have had its effect, and the provider takes a new key for a new request.',
    "Use the call's `retry`, which keeps the key. Or have the first call undone before the second, with `after: attempt` and, in code, `run.scope`.",
  ),
  'reconcile-without-settle': warning(
    'A request can land, or show in a search, after its caller has given up. The run would go on as if it had no effect.',
    'Write `reconcile: { step, settle }`, with the longest that the provider can take. If that is no time at all, set it to 0s.',
  ),
  'bounded-undo-retry': warning(
    'An outage that outlasts the limit leaves the undo to an operator.',
    'Drop the limit, and cap the delay with `backoff.exponential.max`. To bound one attempt, use `timeout.attempt`.',
  ),
  'undo-needs-output': warning(
    'An `after: attempt` undo also runs when the step gave no output, and then reads null.',
    'Name the effect by `$undo.idempotencyKey` or `$undo.input`, or put an `if` on the task.',
  ),
  'undo-after-success': note(
    'If the reply is lost, the effect may be there with no undo registered, and an operator has to find out.',
    'Set `after: attempt` on the undo, and have it do nothing when there is nothing to take back.',
  ),
  'undo-by-hand': note(
    'A handler does not run on a cancel or at an outer deadline, and its steps are not retried by default.',
    'Move the compensation into an `undo` on the task that it takes back.',
  ),

  'unbounded-retry': warning(
    'While the service is down, the run neither ends nor undoes what it holds.',
    'Set `timeout.after` on the task, or `limit.duration` on the retry.',
  ),
  'retry-of-permanent': warning(
    'The same input will fail the same way, so the retries only delay the undoing.',
    'Use the `retry` of the call, which skips what is marked `retryable: false`, and have the step mark it.',
  ),
  'effect-in-retried-try': warning(
    '`catch.retry` runs its whole body again, so only the idempotency key keeps the effect from being made twice.',
    'Put `retry` on each call, or move the effect out of the `try`.',
  ),
  'retry-by-jump': warning(
    'Each visit has a new idempotency key, so a lost reply makes the effect twice, and nothing limits the visits.',
    'Use `retry`, which keeps the key and takes a limit.',
  ),
  'bad-idempotency-key': error(
    'A key must be the same for all attempts at one effect, and differ between effects.',
    "Build it from a business id, such as the order's, or leave it out to get the step's own key.",
  ),
  'retry-by-count': note(
    'What a count allows depends on the delays and on how long each attempt takes. A deadline says what is meant.',
    'Bound it with `timeout.after` or `limit.duration`.',
  ),
  'retry-without-backoff': note(
    'Runs that retry at a steady pace keep a struggling service down.',
    'Add `backoff: { exponential: { max: 1m } }`.',
  ),
  'poll-not-benign': note(
    'An error that is expected on most passes buries the real ones in logs and metrics.',
    'Mark it `benign: true`.',
  ),

  'swallowed-error': warning(
    'Every failure is dropped, bugs included, and the run goes on as if the work had been done.',
    'Catch only the errors that you expect, and handle them or pass them on.',
  ),
  'shadowed-handler': error(
    'The first handler that matches wins, so this one never runs.',
    'Put the more specific handler first.',
  ),
  'error-matched-by-text': warning(
    'Text is for people. It changes without notice, and the handler then stops matching.',
    'Match on `type` or `status`. In TypeScript, use `Failure.find(error, type)`.',
  ),
  'unknown-error-type': warning(
    'A filter compares the whole type, so it misses the standard error that it seems to mean.',
    'Write the whole type, such as https://serverlessworkflow.io/spec/1.0.0/errors/timeout.',
  ),
  'untyped-error': warning(
    'Only a Failure fails a run. Any other error counts as a bug, and blocks it with nothing undone.',
    'Throw `new Failure({ type, status })`.',
  ),
  'wrapped-failure': warning(
    "Only the outermost error's type and marks count, so a permanent failure inside it is retried.",
    'Throw the error as it is, or wrap it in a Failure that has its own `retryable` and a `cause`.',
  ),
  'lost-cause': note('Whoever looks into the run cannot see what went wrong first.', 'Pass the error as `cause`.'),
  'unread-error': note(
    'The handler treats an outage, a refusal and a bug alike, and tells nobody which it was.',
    'Narrow the filter, or pass the error to a step that logs it.',
  ),
  'custom-error-type': note(
    "Handlers and dashboards that look for the standard's type will miss it.",
    'Raise the standard type, and put what is particular in `title` or `data`.',
  ),
  'bug-faults-run': note(
    'A mistake in an expression undoes good work, where a corrected file could have carried the run on.',
    'Set `document.metadata.onBug: block`.',
  ),

  'wait-without-deadline': warning(
    'If nobody answers, the run waits for ever with all that it holds.',
    'Give the wait a `timeout`, and catch that error to choose what happens then.',
  ),
  'receive-in-race': warning(
    'A receive that loses the race goes on listening. Behind a `then` or a helper, it blocks the run by taking the signal of a later one.',
    'Give the receive a `timeout`, or use `run.race`, which stops the losers.',
  ),
  'missing-timeout': note(
    'A call that hangs holds the run for the default of 5 minutes on each attempt.',
    'Set `timeout.attempt` to a little more than the slowest good call takes.',
  ),
  'missing-heartbeat': note(
    'A long step that gets stuck is noticed only when its whole attempt times out.',
    'Call `step.heartbeat()` as it works, and set `timeout.heartbeat`.',
  ),
  'uncatchable-deadline': note(
    "No handler sees the workflow's own timeout, so the run can only fault.",
    'If the deadline is a business rule, put it on a task inside a `try`.',
  ),

  'secret-in-data': warning(
    'Outside a step a secret is only a reference: readers of the data get no value, and computing on it fails.',
    'Read `$secrets` in the `with` of the call that needs it.',
  ),
  'data-in-error-type': warning(
    'Types are stored in the clear even where all else is encrypted, and no filter can match one that varies.',
    'Use a fixed type, and put the data in `detail` or `data`.',
  ),

  'unreachable-task': warning('It never runs.', 'Remove it, or correct the `then` that passes it by.'),
  nondeterminism: error(
    'After a restart the function runs again, and must make the same calls as before.',
    'Use `run.sleep()` or `run.uuid()`, and reach the world through a step.',
  ),
  'doubtful-definition': warning(
    'The file is valid, but probably does not mean what it says.',
    'Change it as the message says.',
  ),
  'bad-ignore': warning(
    'It silences nothing today, and may hide a real finding later.',
    "Correct the rule's name, move the comment to the finding's line, or remove it.",
  ),
} satisfies Record<string, Rule>;

export type RuleName = keyof typeof RULES;

export const isRule = (name: string): name is RuleName => Object.hasOwn(RULES, name);
