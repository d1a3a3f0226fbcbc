import { join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/folder.ts';

// The samples and examples import `unwind` as a user does, so this checks the built declarations.
test('types are inferred from the steps module, mistakes are refused, and the examples compile', () => {
  const files = ['test/workflow/samples', 'examples', 'templates'].flatMap((folder) =>
    ts.sys.readDirectory(join(PROJECT, folder), ['.ts']),
  );
  const options = {
    strict: true,
    noEmit: true,
    skipLibCheck: true,
    allowImportingTsExtensions: true,
    verbatimModuleSyntax: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
  };
  const host = ts.createCompilerHost(options);
  const program = ts.createProgram(files, options, host);
  expect(files).toContain(join(PROJECT, 'examples/checkout/checkout.ts'));
  expect(ts.formatDiagnostics(ts.getPreEmitDiagnostics(program), host)).toBe('');
});
