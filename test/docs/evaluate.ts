import ts from 'typescript';
import * as unwind from 'unwind';
import * as testing from 'unwind/testing';

/** Runs a fragment of TypeScript as the body of a function, with Unwind's exports and `given` in scope. */
export function evaluate(code, given = {}) {
  const body = code.replace(/^import .*|^export /gm, '');
  const { outputText } = ts.transpileModule(`(async () => {${body}})()`, { compilerOptions: { target: 'es2022' } });
  const scope = { ...unwind, ...testing, ...given };
  return new Function(...Object.keys(scope), `return ${outputText}`)(...Object.values(scope));
}
