import { type Json, member } from '../../../core/json.ts';
import { isHttp } from '../http/request.ts';
import type { ApiDocument } from '../shared/references.ts';
import { badDocument } from '../shared/source.ts';
import { isVersion2 } from './document.ts';
import type { OpenApiOperation } from './operation.ts';

const textOf = (value: Json | undefined) =>
  typeof value === 'string' || typeof value === 'number' ? String(value) : undefined;

function inVersion2({ spec, source: { url } }: ApiDocument): string {
  const schemes = Array.isArray(spec.schemes) ? spec.schemes : [];
  const remote = isHttp(url) ? url : undefined;
  // Credentials should not travel unencrypted when the server also takes HTTPS.
  const scheme = schemes.includes('https') ? 'https' : (textOf(schemes[0]) ?? remote?.protocol.slice(0, -1) ?? 'http');
  const host = textOf(spec.host) || remote?.host;
  return host ? `${scheme}://${host}${textOf(spec.basePath) ?? ''}` : 'about:blank';
}

function inVersion3({ document, server }: OpenApiOperation): string {
  return (textOf(server.url) || '/').replace(/\{([^{}]+)\}/g, (_, name: string) => {
    const value = textOf(document.map(member(document.map(server.variables), name)).default);
    if (value === undefined) throw badDocument(document.source, `gives the server's {${name}} no default`);
    return value;
  });
}

/** The URL that an operation's path is appended to. A relative server starts from the document's own URL. */
export function serverUrlOf(operation: OpenApiOperation): string {
  const { document } = operation;
  const url = URL.parse(isVersion2(document) ? inVersion2(document) : inVersion3(operation), document.source.url.href);
  if (!url || !isHttp(url)) throw badDocument(document.source, 'names no http: or https: server');
  return url.origin + url.pathname.replace(/\/$/, '');
}
