import { isObject, type Json, member } from '../../core/json.ts';
import { compileEndpoint } from './endpoint.ts';
import type { Address, MissingResource, Site } from './site.ts';

// External functions and schemas are read when a file is loaded, and pinned with it. The compiler does no I/O: it lists
// the missing resources, and the loader compiles again once it has read them.

const isLocal = (url: string) => url.startsWith('file:');

/** Only a local document may refer to a local file. */
export function resolveUrl(site: Site, uri: string, base = site.file.base ?? 'file:///'): string {
  let url;
  try {
    // The standard writes file://app/thing for a relative path.
    url = new URL(uri.replace(/^file:\/\/(?!\/|localhost\/)/, ''), base).href.replace(/#.*/, '');
  } catch {
    return site.refuse('this is not a URL or a path');
  }
  if (!/^(https?|file):/.test(url)) site.refuse('expected an http:, https: or file: URL, or a path from this file');
  if (isLocal(url) && !isLocal(base)) site.refuse('only a local document can refer to local files');
  return url;
}

/** A referenced URL gets the referrer's credentials only if it has the same origin. */
export function referredTo(url: string, from: Address | undefined): Address {
  const isSameOrigin = from && new URL(from.url).origin === new URL(url).origin;
  return { url, authentication: isSameOrigin ? from.authentication : undefined };
}

export function compileAddress(site: Site, written: Json): Address {
  const { authentication } = compileEndpoint(site.within({ variables: ['secrets'] }), written);
  const uri = (isObject(written) ? written.uri : written) as string;
  if (uri.includes('{')) site.refuse('this is read when the file is loaded, so its URI must be written out');
  const url = resolveUrl(site, uri);
  return authentication ? { url, authentication: authentication.policy } : referredTo(url, site.file.external?.address);
}

/** The content at an address, or nothing while it has not been read. */
export function readExternal(site: Site, kind: MissingResource['kind'], address: Address): Json | undefined {
  const { settings, unreadable, wanted } = site.file;
  const problem = member(unreadable, address.url);
  if (problem !== undefined) site.refuse(problem);
  const content = member(settings.pinned.resources ?? {}, address.url);
  if (content === undefined) wanted.push({ ...address, kind, site });
  return content;
}

/** A URL for messages, without its credentials or its query, which may hold a credential. */
export const shownUrl = (url: string): string => url.replace(/\/\/[^/]*@/, '//').replace(/\?.*/, '');
