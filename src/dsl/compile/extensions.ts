import { z } from 'zod';
import { isObject } from '../../core/json.ts';
import type { Extension } from '../interpret/extensions.ts';
import { compileCondition } from './expression.ts';
import { compileList, namedItem, pointerPart } from './list.ts';
import { anything, fields, text } from './shapes.ts';
import { inStandardFlow, Site } from './site.ts';

const EXTENDS = ['all', 'call', 'composite', 'emit', 'for', 'listen', 'raise', 'run', 'set', 'switch', 'try', 'wait'];

export const extensionShape = z.lazy(() =>
  fields({
    extend: z.enum(EXTENDS),
    when: text.optional(),
    before: anything.optional(),
    after: anything.optional(),
  }),
);

/** All are listed before any is compiled, since a function that one calls may be extended by a later one. */
export function compileExtensions(root: Site, written: unknown[]): void {
  const listed = written.flatMap(
    (item, index) =>
      root.attempt(() => {
        const [name, value] = namedItem(root.at('use', 'extensions', index), item, 'extension');
        const site = new Site(inStandardFlow(root.file), ['use', 'extensions', index, name]);
        if (isObject(value) && (value.extend === 'do' || value.extend === 'fork'))
          site.at('extend').refuse('`do` and `fork` are both extended as `composite`');
        const definition = site.check(extensionShape, value);
        const { settings } = site.file;
        const extension: Extension = { index, extend: definition.extend, settings, before: [], after: [] };
        root.file.extensions.push(extension);
        return { site, definition, extension, pointer: `/use/extensions/${index}/${pointerPart(name)}` };
      }) ?? [],
  );
  for (const { site, definition, extension, pointer } of listed) {
    extension.when = site.attempt(() => compileCondition(site.at('when'), definition.when));
    for (const key of ['before', 'after'] as const)
      extension[key] = site.attempt(() => compileList(site.at(key), `${pointer}/${key}`, definition[key] ?? [])) ?? [];
  }
}

export function extensionsOf(site: Site, kind: string): Extension[] | undefined {
  const family = kind === 'do' || kind === 'fork' ? 'composite' : kind;
  const found = site.file.extensions.filter(({ extend }) => extend === 'all' || extend === family);
  return found.length > 0 ? found : undefined;
}
