import { expect } from 'vitest';
import { StepRegistry } from '../../../src/steps/registry.ts';
import { lintFile } from '../../../src/verify/lint/index.ts';
import { scratchFolder } from '../../support/folder.ts';

export const lint = (text, { name = 'test.yaml', steps, ...options } = {}) =>
  lintFile(scratchFolder().write(name, text), { ...options, steps: steps && new StepRegistry(steps) });

/** Expects the rule's findings on the lines that end in `# here` or `// here`, and on no others. */
export async function expectMarked(rule, text, options) {
  const marked = text.split('\n').flatMap((line, index) => (/(#|\/\/) here$/.test(line) ? [index + 1] : []));
  const findings = await lint(text, { strict: true, ...options });
  expect(findings.filter((finding) => finding.rule === rule).map(({ line }) => line)).toEqual(marked);
}
