import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { file } from '../support/engine.ts';
import { PROJECT } from '../support/folder.ts';

/** The workflow that a page shows under a heading, with its hosts and files replaced by a test's own. */
export function shownIn(page, heading, replacements, more = '') {
  const section = readFileSync(join(PROJECT, 'docs', page), 'utf8').split(`# ${heading}\n`)[1];
  const [, shown] = /```yaml\n(.*?)```/s.exec(section);
  const tasks = Object.entries(replacements).reduce((text, [from, to]) => text.replace(from, to), shown);
  if (tasks.includes('example.com')) throw new Error(`this would leave the machine:\n${tasks}`);
  return file(`do:\n${tasks}${more}`);
}
