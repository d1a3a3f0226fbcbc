import { isWorkflowRejection } from '../workflow/rejections.ts';

/** Any other rejection ends the process as it would have, unless the application has a listener of its own. */
function onRejection(reason: unknown): void {
  if (!isWorkflowRejection(reason) && process.listenerCount('unhandledRejection') === 1) throw reason;
}

/** A workflow may await a promise long after it has rejected. Node would end the process for that, and on every replay. */
export function outliveWorkflowRejections(): void {
  if (process.listeners('unhandledRejection').includes(onRejection)) return;
  process.on('unhandledRejection', onRejection);
  // Without a listener, Node warns when the promise is awaited after all.
  process.on('rejectionHandled', () => {});
}
