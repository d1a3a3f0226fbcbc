export const formatCount = (count: number): string => count.toLocaleString('en');

export const counted = (count: number, noun: string): string =>
  `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;

/** The server's messages start in lower case, and have no full stop. */
export const sentence = (text: string): string => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, '')}.`;

const UNITS = Object.entries({ d: 86_400, h: 3600, m: 60, s: 1 });

/** A length of time in whole seconds, to at most `parts` units. */
export function formatSpan(milliseconds: number, parts = 2): string {
  let left = Math.max(0, Math.round(milliseconds / 1000));
  const amounts = UNITS.map(([unit, size]) => {
    const amount = Math.floor(left / size);
    left %= size;
    return { amount, unit };
  });
  const first = amounts.findIndex(({ amount, unit }) => amount > 0 || unit === 's');
  return amounts
    .slice(first, first + parts)
    .map(({ amount, unit }) => `${amount}${unit}`)
    .join(' ');
}
