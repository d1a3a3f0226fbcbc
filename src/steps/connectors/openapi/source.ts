import { readFile, stat } from 'node:fs/promises';
import { parse } from 'yaml';
import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { type Authentication, type Endpoint, misconfigured } from '../http/input.ts';
import { buildRequest, isHttp, showUrl } from '../http/request.ts';
import { send } from '../http/send.ts';
import { classifyByDefault } from '../http/statuses.ts';

/** In bytes. A document is never recorded, so it may be far larger than a payload. */
const DOCUMENT_LIMIT = 32_000_000;

/** Where a document is, and how to get at it. */
export interface Source {
  url: URL;
  authentication?: Authentication | null;
}

export const badDocument = (url: URL, problem: string): Failure =>
  misconfigured(`the OpenAPI document ${showUrl(url)} ${problem}`);

export function locate({ uri, authentication }: Endpoint, { settings: { base } }: ConnectorContext): Source {
  const url = URL.parse(uri, typeof base === 'string' ? base.replace(/\/?$/, '/') : undefined);
  if (url && (isHttp(url) || url.protocol === 'file:')) return { url, authentication };
  throw misconfigured('with.document.endpoint: expected an http:, https: or file: URL, or a path from a workflow file');
}

/** Reads JSON or YAML. The URL that comes back is the one after redirects, which relative references start from. */
export async function readSource(source: Source, step: ConnectorContext): Promise<{ url: URL; content: Json }> {
  const { url, body } = await (isHttp(source.url) ? download(source, step) : readLocal(source.url));
  try {
    // Plain errors, because the pretty ones quote the file.
    const options = { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: 'error' } as const;
    return { url, content: parse(new TextDecoder().decode(body), options) as Json };
  } catch (error) {
    throw badDocument(url, `is not valid JSON or YAML: ${messageOf(error)}`);
  }
}

async function readLocal(url: URL) {
  try {
    const stats = await stat(url);
    if (!stats.isFile() || stats.size > DOCUMENT_LIMIT)
      throw new Error(`it is not a file of at most ${DOCUMENT_LIMIT} bytes`);
    return { url, body: await readFile(url) };
  } catch (error) {
    throw badDocument(url, `cannot be read: ${messageOf(error)}`);
  }
}

async function download({ url, authentication }: Source, step: ConnectorContext) {
  const request = buildRequest({ method: 'GET', uri: url.href, authentication }, step);
  const { signal, mask } = step;
  const options = { signal, mask, redirect: true, classify: classifyByDefault, bodyLimit: DOCUMENT_LIMIT };
  return send(request, options).catch((error: unknown) => {
    if (!(error instanceof Failure) || step.signal.aborted) throw error;
    const detail = `the OpenAPI document ${showUrl(url)} cannot be loaded: ${error.detail}`;
    const { retryable, retryAfter } = error;
    // The status stays in the cause, or a catch would take the document's 404 for the operation's.
    const type = retryable === false ? 'configuration' : 'communication';
    throw standardFailure(type, detail, { retryable, retryAfter, cause: error, outcomeUnknown: false });
  });
}
