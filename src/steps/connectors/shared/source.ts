import { readFile, stat } from 'node:fs/promises';
import { parse } from 'yaml';
import { z } from 'zod';
import { Failure, messageOf, standardFailure } from '../../../core/failure.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import type { Json } from '../../../core/json.ts';
import { keepingWholeNumbers } from '../../../dsl/read/whole-numbers.ts';
import type { ConnectorContext } from '../../context.ts';
import { type Authentication, type Endpoint, endpointSchema } from '../authentication/policy.ts';
import { misconfigured } from '../http/input.ts';
import { buildRequest, isHttp, showUrl } from '../http/request.ts';
import { send } from '../http/send.ts';
import { classifyByDefault } from '../http/statuses.ts';

/** In bytes. A document is never recorded, so it may be far larger than a payload. */
const DOCUMENT_LIMIT = 32_000_000;
export const MOST_DOCUMENTS = 32;
export const MOST_FILES = 200;

export const resourceSchema = z.strictObject({ name: z.string().nullish(), endpoint: endpointSchema });

/** Where a document is, and how to get at it. */
export interface DocumentSource {
  /** Such as "OpenAPI document". */
  kind: string;
  url: URL;
  authentication?: Authentication | null;
}

/** A server may show each caller a different document, or none. */
export const cacheKey = ({ url, authentication }: DocumentSource): string => stringifyJson([url.href, authentication]);

export const badDocument = ({ kind, url }: DocumentSource, problem: string): Failure =>
  misconfigured(`the ${kind} ${showUrl(url)} ${problem}`);

export function locate(
  kind: string,
  { uri, authentication }: Endpoint,
  { settings }: ConnectorContext,
): DocumentSource {
  // The standard writes file://app/greet.proto, which as a URL would be on a host named app.
  const path = uri.replace(/^file:\/\/(?!\/|localhost\/)/, '');
  const url = URL.parse(path, typeof settings.base === 'string' ? settings.base : undefined);
  if (url && (isHttp(url) || url.protocol === 'file:')) return { kind, url, authentication };
  throw misconfigured(`the ${kind}'s endpoint: expected an http:, https: or file: URL, or a path from a workflow file`);
}

/**
 * Resolves a reference from the file at `from`. The target gets the credentials of `root` only if it has the same
 * origin.
 */
export function referredTo(reference: string, from: URL, root: DocumentSource): DocumentSource {
  const url = URL.parse(reference, from.href);
  if (url && (isHttp(url) || (url.protocol === 'file:' && from.protocol === 'file:')))
    return { kind: root.kind, url, authentication: url.origin === root.url.origin ? root.authentication : undefined };
  const problem = 'has a reference that it may not follow: only a local document can refer to local files';
  throw badDocument({ ...root, url: from }, problem);
}

/** The URL that comes back is the one after redirects, which relative references start from. */
export async function readText(source: DocumentSource, step: ConnectorContext): Promise<{ url: URL; text: string }> {
  const { url, body } = await (isHttp(source.url) ? download(source, step) : readLocal(source));
  return { url, text: new TextDecoder().decode(body) };
}

/** Reads JSON or YAML. */
export async function readSource(source: DocumentSource, step: ConnectorContext): Promise<{ url: URL; content: Json }> {
  const { url, text } = await readText(source, step);
  try {
    // Plain errors, because the pretty ones quote the file.
    const options = { merge: true, uniqueKeys: false, prettyErrors: false, logLevel: 'error' } as const;
    return { url, content: parse(text, { ...options, customTags: keepingWholeNumbers }) as Json };
  } catch (error) {
    throw badDocument({ ...source, url }, `is not valid JSON or YAML: ${messageOf(error)}`);
  }
}

async function readLocal(source: DocumentSource) {
  const { url } = source;
  try {
    const stats = await stat(url);
    if (!stats.isFile() || stats.size > DOCUMENT_LIMIT)
      throw new Error(`it is not a file of at most ${DOCUMENT_LIMIT} bytes`);
    return { url, body: await readFile(url) };
  } catch (error) {
    throw badDocument(source, `cannot be read: ${messageOf(error)}`);
  }
}

async function download({ kind, url, authentication }: DocumentSource, step: ConnectorContext) {
  const request = await buildRequest({ method: 'GET', uri: url.href, authentication }, step);
  const { signal, mask } = step;
  const options = { signal, mask, redirect: true, classify: classifyByDefault, bodyLimit: DOCUMENT_LIMIT };
  return send(request, options).catch((error: unknown) => {
    if (!(error instanceof Failure) || step.signal.aborted) throw error;
    const detail = `the ${kind} ${showUrl(url)} cannot be loaded: ${error.detail}`;
    const { retryable, retryAfter } = error;
    // The status goes only in the cause, or a `catch` would mistake the document's 404 for the operation's.
    const type = retryable === false ? 'configuration' : 'communication';
    throw standardFailure(type, detail, { retryable, retryAfter, cause: error, outcomeUnknown: false });
  });
}
