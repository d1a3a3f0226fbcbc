import { stringifyJson } from './json-text.ts';

const PIECE_LENGTH = 1 << 16;

function* fragmentsOf(object: object, indent: number): Iterable<string> {
  const lineAt = (depth: number) => (indent > 0 ? `\n${' '.repeat(indent * depth)}` : '');
  const textAt = (depth: number, value: unknown) =>
    stringifyJson(value ?? null, indent).replaceAll('\n', lineAt(depth));
  const members = Object.entries(object).filter(([, value]) => value !== undefined) as [string, unknown][];
  for (const [place, [name, value]] of members.entries()) {
    yield `${place === 0 ? '{' : ','}${lineAt(1)}${stringifyJson(name)}:${indent > 0 ? ' ' : ''}`;
    if (Array.isArray(value) && value.length > 0) {
      for (const [index, item] of value.entries()) yield `${index === 0 ? '[' : ','}${lineAt(2)}${textAt(2, item)}`;
      yield `${lineAt(1)}]`;
    } else yield textAt(1, value);
  }
  yield members.length === 0 ? '{}' : `${lineAt(0)}}`;
}

/** The text of `stringifyJson` in pieces, so that an object with long lists never has to be one string. */
export function* jsonInPieces(object: object, indent = 0): Iterable<string> {
  let piece = '';
  for (const fragment of fragmentsOf(object, indent)) {
    piece += fragment;
    if (piece.length < PIECE_LENGTH) continue;
    yield piece;
    piece = '';
  }
  if (piece !== '') yield piece;
}
