import { parse } from 'content-type';

export const FORM = 'application/x-www-form-urlencoded';

export const mediaTypeOf = (contentType = ''): string => parse(contentType).type;

export const charsetOf = (contentType = ''): string => parse(contentType).parameters.charset ?? 'utf-8';

export const isJson = (contentType?: string): boolean => /[/+]json$/.test(mediaTypeOf(contentType));

export const isForm = (contentType?: string): boolean => mediaTypeOf(contentType) === FORM;

export const isText = (contentType?: string): boolean =>
  /^text\/|[/+](?:x-)?(?:xml|yaml|ndjson|javascript|www-form-urlencoded)$/.test(mediaTypeOf(contentType));
