import type { UseQueryResult } from '@tanstack/preact-query';
import type { ComponentChildren } from 'preact';
import { TimeOfDay } from './time.tsx';
import { sentence } from './words.ts';

interface Props<Data> {
  query: UseQueryResult<Data>;
  children: (data: Data) => ComponentChildren;
}

/** Renders a query's data. If a refresh has failed, a banner above the stale data says so. */
export function Loaded<Data>({ query: { data, error, dataUpdatedAt }, children }: Props<Data>) {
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
