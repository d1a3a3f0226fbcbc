const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;

function isAltered(token: string): boolean {
  if (token.startsWith('"')) return false;
  const number = Number(token);
  return !Number.isFinite(number) || (/^-?\d+$/.test(token) && !Number.isSafeInteger(number));
}

/** Refuses a number that would be rounded: an order's id that is off by one names another order. */
export function parseExactJson(text: string): unknown {
  const value: unknown = JSON.parse(text);
  for (const [token] of text.matchAll(STRING_OR_NUMBER)) {
    if (isAltered(token)) throw new Error(`${token.slice(0, 40)} is too large to keep exactly: put it in quotes`);
  }
  return value;
}
