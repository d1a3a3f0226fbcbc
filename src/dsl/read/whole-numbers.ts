import type { ScalarTag, Tags } from 'yaml';
import { fromBigInt, isBeyondSafeInteger, readNumber } from '../../core/numbers.ts';

function exact(tag: ScalarTag): ScalarTag {
  const resolve: ScalarTag['resolve'] = (source, onError, options) => {
    if (tag.tag.endsWith(':int'))
      return fromBigInt(tag.resolve(source, onError, { ...options, intAsBigInt: true }) as bigint);
    const isLongAndWhole = /^[-+]?\d+\.0*$/.test(source) && isBeyondSafeInteger(Number(source));
    return isLongAndWhole ? readNumber(source) : tag.resolve(source, onError, options);
  };
  return { ...tag, resolve };
}

/** The `customTags` of the YAML parser with which a whole number beyond 2^53 is a BigInt, and no other number is. */
export const keepingWholeNumbers = (tags: Tags): Tags =>
  tags.map((tag) => (typeof tag === 'object' && /:(?:int|float)$/.test(tag.tag) ? exact(tag as ScalarTag) : tag));
