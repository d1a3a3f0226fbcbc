import type { ChildRequest, StepRequest } from '../../core/host.ts';
import { restoreSent } from '../../core/sent.ts';
import type { Request } from '../journal/entries.ts';

/** The code no longer does what the run's history says it did. */
export class ReplayMismatch extends Error {
  override readonly name = 'ReplayMismatch';

  constructor(difference: string) {
    super(`the code does not match this run's history: ${difference}`);
  }
}

export const mismatch = (history: string, code: string): ReplayMismatch =>
  new ReplayMismatch(`the history has ${history}, where the code has ${code}`);

/** A request that the code has made during a replay. */
export interface Requested {
  entry: Request;
  /** For a step or a child, the object that the code goes on using. */
  request?: StepRequest | ChildRequest;
}

function describe(request: Request): string {
  if (request.t === 'step') return `the step ${request.step} at ${request.id}`;
  return request.t === 'child' ? `the child ${request.workflow} at ${request.id}` : `a ${request.t} at ${request.id}`;
}

/** Pairs the requests of replayed code with the recorded ones: by id, and in order where an id is used again. */
export class RequestMatcher<Item extends Requested> {
  /** The ids of the steps that the code would now send with another input than the recorded one. */
  readonly changedInputs: string[] = [];
  private readonly unmatched = new Map<string, Item[]>();

  add(item: Item): void {
    const { id } = item.entry;
    if (!this.unmatched.get(id)?.push(item)) this.unmatched.set(id, [item]);
  }

  /**
   * Returns the code's counterpart of `recorded`, changed to hold what was really sent, or throws a `ReplayMismatch`.
   * `codeState` describes the code in that error if it has no unmatched request at all.
   */
  match(recorded: Request, codeState = 'no such request'): Item {
    const queue = this.unmatched.get(recorded.id);
    const item = queue?.shift();
    if (queue?.length === 0) this.unmatched.delete(recorded.id);
    if (!item || describe(item.entry) !== describe(recorded)) {
      const instead = item ?? this.firstUnmatched();
      throw mismatch(describe(recorded), instead ? describe(instead.entry) : codeState);
    }
    if (recorded.t === 'timer') Object.assign(item.entry, recorded);
    else if (recorded.t === 'child') (item.request as ChildRequest).runId = recorded.runId;
    else if (recorded.t === 'step') {
      const { id, input, keySeed, plan } = recorded;
      if (restoreSent(item.request as StepRequest, { input, keySeed, undo: plan ?? undefined }))
        this.changedInputs.push(id);
    }
    return item;
  }

  /** Throws if the code has made a request that is not recorded. `history` says what is recorded in its place. */
  expectAllMatched(history: string): void {
    const item = this.firstUnmatched();
    if (item) throw mismatch(history, describe(item.entry));
  }

  private firstUnmatched(): Item | undefined {
    for (const [item] of this.unmatched.values()) return item;
    return undefined;
  }
}
