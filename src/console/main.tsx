import { QueryClientProvider } from '@tanstack/preact-query';
import { render } from 'preact';
import { App } from './app.tsx';
import { cache } from './data/queries.ts';

render(
  <QueryClientProvider client={cache}>
    <App />
  </QueryClientProvider>,
  document.getElementById('app')!,
);
