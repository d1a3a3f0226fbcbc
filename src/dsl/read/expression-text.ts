/** The index just past the brace that closes the `${` at `start`, going by jq's strings and brackets. */
export function endOfExpression(text: string, start: number, limit = text.length): number | undefined {
  const open: string[] = [];
  for (let at = start + 1; at < limit; at++) {
    const character = text[at]!;
    if (open.at(-1) === '"') {
      if (character === '"') open.pop();
      else if (character === '\\' && text[++at] === '(') open.push('(');
    } else if ('{("'.includes(character)) open.push(character);
    else if (character === ')' && open.at(-1) === '(') open.pop();
    else if (character === '}' && open.pop() === '{' && open.length === 0) return at + 1;
  }
  return undefined;
}

/** The jq inside a string that is wholly `${ }`. `${ .a } and ${ .b }` is not one, but text. */
export function expressionIn(value: string): string | undefined {
  const text = value.trim();
  if (!text.startsWith('${') || !text.endsWith('}')) return undefined;
  const end = endOfExpression(text, 0) ?? text.length;
  return end < text.length && text.includes('{', end) ? undefined : text.slice(2, -1);
}
