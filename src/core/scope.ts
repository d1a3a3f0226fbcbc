import { Cancelled } from './failure.ts';
import { SmallSet } from './small-map.ts';

/**
 * Work that is cancelled together. Cancelling a scope cancels its children. A new root scope shields work from
 * cancellation.
 */
export class Scope {
  cancelled = false;
  private listeners: SmallSet<() => void> | undefined;
  private detach: (() => void) | undefined;

  /** Close the child when its work is over, or the parent keeps a reference to it. */
  child(): Scope {
    const child = new Scope();
    child.detach = this.onCancel(() => child.cancel());
    return child;
  }

  close(): void {
    this.detach?.();
  }

  cancel(): void {
    if (this.cancelled) return;
    this.cancelled = true;
    for (const listener of this.listeners?.values() ?? []) listener();
    this.listeners = undefined;
  }

  /**
   * Calls `listener` on cancellation, or at once if already cancelled. Returns a function that removes the listener.
   */
  onCancel(listener: () => void): () => void {
    if (this.cancelled) listener();
    else (this.listeners ??= new SmallSet()).add(listener);
    return () => void this.listeners?.delete(listener);
  }

  throwIfCancelled(): void {
    if (this.cancelled) throw new Cancelled();
  }
}
