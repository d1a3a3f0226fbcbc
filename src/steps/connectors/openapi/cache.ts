import type { ConnectorContext } from '../../context.ts';
import { stoppedFailure } from '../http/failures.ts';
import { loadDocument, type OpenApiDocument } from './document.ts';
import type { Source } from './source.ts';

export const MOST_DOCUMENTS = 32;

interface Entry {
  document: Promise<OpenApiDocument>;
  /** Of the step that started the load. */
  signal: AbortSignal;
}

/** Least recently used first. */
const entries = new Map<string, Entry>();

/** Steps that want a document at the same time share one load. A load that fails is forgotten. */
export async function cachedDocument(source: Source, step: ConnectorContext): Promise<OpenApiDocument> {
  // A server may show each caller a different document, or none.
  const key = JSON.stringify([source.url.href, source.authentication]);
  const entry = entries.get(key) ?? startLoading(key, source, step);
  entries.delete(key);
  entries.set(key, entry);
  if (entries.size > MOST_DOCUMENTS) entries.delete(entries.keys().next().value!);
  try {
    return await unlessStopped(entry.document, step.signal);
  } catch (error) {
    // Another step's timeout or cancellation is no reason for this one to fail.
    if (entry.signal.aborted && !step.signal.aborted) return cachedDocument(source, step);
    throw error;
  }
}

function startLoading(key: string, source: Source, step: ConnectorContext): Entry {
  const entry = { document: loadDocument(source, step), signal: step.signal };
  entry.document.catch(() => entries.get(key) === entry && entries.delete(key));
  return entry;
}

function unlessStopped<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const stop = () => reject(stoppedFailure('loading the OpenAPI document', signal.reason, false));
    if (signal.aborted) return stop();
    signal.addEventListener('abort', stop);
    void work.then(resolve, reject).finally(() => signal.removeEventListener('abort', stop));
  });
}
