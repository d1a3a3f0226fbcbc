import { parseJson } from '../core/json-text.ts';
import { toPayload } from '../core/payload.ts';

/** Wrapped, because commander treats null as an option that was not given. */
export type GivenJson = { value: unknown };

export const readJson = (text: string): GivenJson => ({ value: toPayload(parseJson(text), 'it') });
