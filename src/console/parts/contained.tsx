import type { ComponentChildren } from 'preact';
import { useErrorBoundary } from 'preact/hooks';

/** A part that cannot be drawn says so, and leaves the rest of the page to the operator. */
export function Contained({ what, children }: { what: string; children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => reportError(thrown)) as [Error | undefined, unknown];
  if (!error) return children;
  return (
    <p class="banner bad" role="alert">
      {what} could not be drawn: {error.message}
    </p>
  );
}
