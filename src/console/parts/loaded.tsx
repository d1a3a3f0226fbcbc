import type { UseQueryResult } from '@tanstack/preact-query';
import type { ComponentChildren } from 'preact';
import { useRef } from 'preact/hooks';
import { TimeOfDay } from './time.tsx';
import { sentence } from './words.ts';

interface Props<Data> {
  query: UseQueryResult<Data>;
  children: (data: Data) => ComponentChildren;
}

/** A query that has no data forgets its error each time it asks again. This keeps the error until there is an answer. */
export function useLastError({ error, isPending, errorUpdateCount }: UseQueryResult): Error | null {
  const last = useRef(error);
  if (!isPending || errorUpdateCount === 0) last.current = error;
  return last.current;
}

/** Renders a query's data. If a refresh has failed, a banner above the stale data says so. */
export function Loaded<Data>({ query, children }: Props<Data>) {
  const { data, dataUpdatedAt } = query;
  const error = useLastError(query);
  return (
    <>
      {error && (
        <p class="banner bad" role="alert">
          {sentence(error.message)}{' '}
          {data !== undefined && (
            <>
              This is how things stood at <TimeOfDay at={new Date(dataUpdatedAt).toISOString()} />.
            </>
          )}
        </p>
      )}
      {data === undefined ? !error && <p class="loading">Loading…</p> : children(data)}
    </>
  );
}
