const LONGEST_VALUE = 120;

/** For a label that a workflow can compute from data. The first `most` values keep their names, and the rest share one. */
export function bounded(most: number): (value: string) => string {
  const known = new Set(['']);
  return (given) => {
    const value = given.slice(0, LONGEST_VALUE);
    if (known.size <= most) known.add(value);
    return known.has(value) ? value : '(other)';
  };
}
