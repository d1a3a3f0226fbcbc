/** A cursor names the last run of a page. */
export const cursorAfter = (id: string): string => Buffer.from(id).toString('base64url');

export const idIn = (cursor: string): string => Buffer.from(cursor, 'base64url').toString();
