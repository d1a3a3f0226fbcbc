import { closest, distance } from 'fastest-levenshtein';

/** The known name that `name` is likely a misspelling of. */
export function nearest(name: string, known: Iterable<string>): string | undefined {
  const byLowerCase = new Map([...known].map((candidate) => [candidate.toLowerCase(), candidate]));
  if (byLowerCase.size === 0 || name.length > 100) return undefined;
  const typed = name.toLowerCase();
  const candidate = closest(typed, [...byLowerCase.keys()]);
  // Two swapped letters count as two edits.
  const tolerance = typed.length < 3 ? 1 : Math.max(2, typed.length / 3);
  return distance(typed, candidate) <= tolerance ? byLowerCase.get(candidate) : undefined;
}

const MOST_LISTED = 12;

/** The end of an error message about an unknown name: the likely name, or else the list of known names. */
export function suggestion(name: string, known: Iterable<string>): string {
  const names = [...new Set(known)];
  const meant = nearest(name, names);
  if (meant !== undefined) return `. Did you mean ${JSON.stringify(meant)}?`;
  return names.length > 0 && names.length <= MOST_LISTED ? `. Known: ${names.join(', ')}` : '';
}
