import { EngineError } from '../core/engine-error.ts';
import { isFinished } from '../core/status.ts';
import type { Backend } from '../hosts/backend.ts';
import { cannotForce, isMismatch, PAST_COMMIT } from '../hosts/commands.ts';
import type { RunView } from '../hosts/run-view.ts';

/** A run that is waiting shows that the deployed code does not fit it only when something wakes it, as a cancel does. */
async function isStuck(backend: Backend, view: RunView): Promise<boolean> {
  if (view.bug) return true;
  if (isFinished(view.status)) return false;
  try {
    return isMismatch((await backend.replay(view.id)).problem);
  } catch (error) {
    // A server's client cannot replay. The server asks the same when it gets the command.
    if (error instanceof EngineError && error.code === 'invalid') return false;
    throw error;
  }
}

/** The runs below `view` that a bug blocks, each before its own children. A cancel from a parent would wait for them. */
async function blockedBelow(backend: Backend, view: RunView): Promise<RunView[]> {
  const blocked = [];
  for (const { id } of view.children.filter(({ pending }) => pending)) {
    const child = await backend.show(id, 'state').catch((error: unknown) => {
      // It is yet to start.
      if (!(error instanceof EngineError && error.code === 'not-found')) throw error;
    });
    if (!child || isFinished(child.status)) continue;
    if (await isStuck(backend, child)) blocked.push(child);
    if (!child.committed) blocked.push(...(await blockedBelow(backend, child)));
  }
  return blocked;
}

/** A parent goes first, or it would take its child's end for a failure, and might catch that and go on. */
export async function forceCancel(backend: Backend, view: RunView, note: string | undefined): Promise<void> {
  if (view.committed) throw cannotForce(view.id, PAST_COMMIT);
  const children = await blockedBelow(backend, view);
  const committed = children.find((child) => child.committed);
  if (committed)
    throw cannotForce(view.id, `its child ${JSON.stringify(committed.id)} is blocked past its point of no return`);
  await backend.command(view.id, { kind: 'cancel', force: true, note });
  for (const { id } of children) {
    // The host may have ended it along with its parent.
    if (await isStuck(backend, await backend.show(id, 'state')))
      await backend.command(id, { kind: 'cancel', force: true, note });
  }
}
