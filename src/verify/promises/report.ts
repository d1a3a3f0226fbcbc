/** What the engine relies on, in the order that it is checked, and how to mend each. */
export const PROMISES = {
  effect:
    'Have `input` make an input that is new each time and that the step accepts, and have `read` count what the step does with it.',
  undo: 'Have the undo take back all that the step did, and have `read` leave out what has been taken back.',
  rollback: 'Make every write through `step.transaction`, and call other services from other steps.',
  repeat:
    'Pass `step.idempotencyKey` to the provider, or store it under a unique index. A key that was seen must succeed and change nothing.',
  'repeat-output': 'When the key was seen before, look up the first result and return that.',
  concurrent:
    'Claim the key and make the effect in one atomic write, such as an insert under a unique index. The loser may fail, but must be retryable.',
  'undo-repeat':
    "Pass the undo's own `step.idempotencyKey` to the provider, or undo only what still stands. Treat 'already undone' as success.",
  'undo-concurrent':
    'Test that the effect stands and take it back in one atomic write. The loser may fail, but must be retryable.',
  'undo-nothing':
    'With `after: attempt` the step may have done nothing. Have the undo succeed, and change nothing, when it finds no effect.',
  'undo-unanswered':
    'With `after: attempt` the output may be null although the effect stands. Find the effect by the `idempotencyKey` that the undo is given.',
  'late-effect':
    'Have the undo record the key, so that the step is refused afterwards. Or give the undo a `settle` that covers how late an effect can land.',
  'late-repeat': 'Have the undo mark the effect as undone and keep its key, in place of deleting it.',
  'reconcile-before':
    'Answer { happened: false } when the provider has nothing under the key. Throw only if it cannot tell yet.',
  'reconcile-after':
    "Look the effect up by the question's `idempotencyKey`. If the provider's search lags, set `reconcile.settle`, and a `patience` that covers the lag.",
  'reconcile-output':
    'Answer with the `output` that the step would have returned, since the run and the undo go on with it.',
  'reconcile-key': "Look the effect up by the question's `idempotencyKey`, and not by its input alone.",
  'reconcile-read-only': 'Only look the effect up. Do not send the step again to find out.',
};

export type StepPromise = keyof typeof PROMISES;

export interface BrokenPromise {
  promise: StepPromise;
  saw: string;
  advice: string;
}

export interface CheckReport {
  kept: StepPromise[];
  /** The promises that were not checked, each with the reason. */
  skipped: Partial<Record<StepPromise, string>>;
}

/** What `checkStep` rejects with. */
export class BrokenPromises extends Error {
  override readonly name = 'BrokenPromises';

  constructor(
    step: string,
    readonly broken: BrokenPromise[],
  ) {
    const count = broken.length === 1 ? 'a promise' : `${broken.length} promises`;
    const each = broken.map(({ promise, saw, advice }) => `${promise}: ${saw}.\n  ${advice}`);
    super([`${step} breaks ${count}`, ...each].join('\n\n'));
  }
}
