import type { Host } from './host.ts';

/** Changes to the engine's own behaviour, which the history of an earlier release must replay without. */
export type EngineChange =
  | 'undo-cancelled-scope'
  | 'resolve-stops-retry'
  | 'note-not-applied'
  | 'resolve-race'
  | 'time-has-passed'
  | 'undo-earlier-handler'
  | 'child-for-other-input'
  | 'suspend-holds-children'
  | 'new-key-after-resolve'
  | 'spare-shared-effect'
  | 'retire-key-in-doubt'
  | 'withdraw-resent-doubt'
  | 'refuse-empty-uri-segment'
  | 'keep-found-output'
  | 'computed-undo-after-doubt';

/**
 * Decides whether an engine change applies. A host's `changed` gives one answer for each name, so each check that an
 * old history passed without the change uses up a numbered name. The change then applies from the first check that the
 * history has not reached.
 */
export class EngineChanges {
  private readonly passedWithout = new Map<EngineChange, number>();
  private readonly applied = new Set<EngineChange>();

  constructor(private readonly host: Pick<Host, 'changed'>) {}

  applies(change: EngineChange): boolean {
    if (this.applied.has(change)) return true;
    const passed = this.passedWithout.get(change) ?? 0;
    if (this.host.changed(`unwind.${change}.${passed}`)) this.applied.add(change);
    else this.passedWithout.set(change, passed + 1);
    return this.applied.has(change);
  }
}
