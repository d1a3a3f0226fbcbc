import { stringifyJson } from '../../core/json-text.ts';
import type { Json } from '../../core/json.ts';
import { isBusinessId } from '../../core/keys.ts';
import { compileExpression, type Value } from './expression.ts';
import type { Site } from './site.ts';

function toKey(key: Json): string {
  if (isBusinessId(key)) return String(key);
  throw new RangeError(
    `lock must give a number or text that is not empty, but gave ${stringifyJson(key).slice(0, 40)}`,
  );
}

/** `document.metadata.lock`. */
export const compileLock = (site: Site, written: string | undefined): Value<string> | undefined =>
  written === undefined
    ? undefined
    : (compileExpression(site, written, { convert: toKey, decides: true }) as Value<string>);
