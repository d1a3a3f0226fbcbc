import type { ComponentChildren } from 'preact';
import { useErrorBoundary } from 'preact/hooks';

/** Shows an error in place of a part that fails to render, so that the rest of the page stays usable. */
export function ErrorBoundary({ what, children }: { what: string; children: ComponentChildren }) {
  const [error] = useErrorBoundary((thrown) => reportError(thrown)) as [Error | undefined, unknown];
  if (!error) return children;
  return (
    <p class="banner bad" role="alert">
      {what} could not be drawn: {error.message}
    </p>
  );
}
