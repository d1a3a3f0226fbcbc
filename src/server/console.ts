import { getMimeType } from 'hono/utils/mime';
import { getPath } from 'hono/utils/url';
import type { Api, Service } from './context.ts';

export function addConsole(api: Api, { path }: Service): void {
  api.get('*', async (context, next) => {
    const { files } = await import('#console-files');
    const name = context.req.path.slice(1) || 'index.html';
    if (!Object.hasOwn(files, name)) return next();
    const bytes = Buffer.from(files[name]!, 'base64');
    const headers = { 'content-type': getMimeType(name) ?? 'application/octet-stream' };
    if (getPath(context.req.raw) !== path) return context.body(bytes, 200, headers);
    // Without the last slash, the page's relative links start one folder higher. A redirect would loop with
    // frameworks that take that slash off.
    return context.body(bytes.toString().replaceAll('="./', `="./${path.split('/').at(-1)}/`), 200, headers);
  });
}
