import { member } from '../../core/json.ts';
import { spend } from '../runtime/budget.ts';
import { ARRAYS } from './arrays.ts';
import { BASICS } from './basics.ts';
import { DATES } from './dates.ts';
import { pure } from './define.ts';
import type { Builtin, Builtins } from './define.ts';
import { GENERATORS } from './generators.ts';
import { MATH } from './math.ts';
import { OBJECTS } from './objects.ts';
import { PATHS } from './paths.ts';
import { RECURSION } from './recursion.ts';
import { REGEXES } from './regexes.ts';
import { STREAMS } from './streams.ts';
import { STRINGS } from './strings.ts';

const BUILTINS: Builtins = {
  ...BASICS,
  ...GENERATORS,
  ...ARRAYS,
  ...OBJECTS,
  ...STRINGS,
  ...PATHS,
  ...RECURSION,
  ...STREAMS,
  ...REGEXES,
  ...MATH,
  ...DATES,
  'builtins/0': pure(() => {
    const signatures = publicSignatures();
    spend(signatures.length * 4);
    return signatures;
  }),
};

const publicSignatures = (): string[] => Object.keys(BUILTINS).filter((signature) => !signature.startsWith('_'));

export const findBuiltin = (name: string, arity: number): Builtin | undefined => member(BUILTINS, `${name}/${arity}`);

export function builtinArities(name: string): number[] {
  return publicSignatures()
    .filter((signature) => signature.startsWith(`${name}/`))
    .map((signature) => Number(signature.slice(name.length + 1)));
}

/** The names of the builtin functions, sorted, without arities. */
export function builtinNames(): string[] {
  return [...new Set(publicSignatures().map((signature) => signature.slice(0, signature.indexOf('/'))))].sort();
}
