import { Cancelled } from './failure.ts';
import { SmallSet } from './small-map.ts';

/** Work that is cancelled together. Cancelling a scope cancels those inside it; a new root is a shield. */
export class Scope {
  cancelled = false;
  private listeners: SmallSet<() => void> | undefined;
  private detach: (() => void) | undefined;

  /** Close it when its work is over, or the parent keeps it. */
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

  /** Calls `listener` on cancellation, at once if that is past. Returns the way to stop listening. */
  onCancel(listener: () => void): () => void {
    if (this.cancelled) listener();
    else (this.listeners ??= new SmallSet()).add(listener);
    return () => void this.listeners?.delete(listener);
  }

  throwIfCancelled(): void {
    if (this.cancelled) throw new Cancelled();
  }
}
