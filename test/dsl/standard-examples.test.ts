import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { PROJECT } from '../support/folder.ts';
import { diagnose } from './support.ts';

const KIT = join(PROJECT, '../shared/conformance/dsl');

/** The files are only read: they name public hosts. */
function findingsIn(folder, skip) {
  if (!existsSync(KIT)) skip("the standard's conformance kit is not beside this checkout");
  return readdirSync(join(KIT, folder)).map((file) =>
    diagnose(readFileSync(join(KIT, folder, file), 'utf8'), { file }),
  );
}

const lines = (found) => found.map(({ file, line, message }) => `${file}:${line}: ${message}`);

test("each of the standard's examples is accepted as portable, or refused by the name of a part", ({ skip }) => {
  const files = findingsIn('examples', skip);
  expect(files).toHaveLength(68);
  const unexplained = files
    .flat()
    .filter(({ severity, message }) => severity !== 'warning' && !message.endsWith('is not supported yet'));
  expect(lines(unexplained)).toEqual([]);
});

test("the standard's invalid files are each refused for their one mistake", ({ skip }) => {
  expect(findingsIn('invalid', skip).map(lines)).toEqual([
    [expect.stringContaining('unknown key')],
    [expect.stringContaining('"do" is given twice')],
    [expect.stringContaining('an item holds one task')],
  ]);
});
