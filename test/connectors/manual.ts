import { onLoopback } from '../docs/pages.ts';
import { file } from '../support/engine.ts';

/** A workflow of the tasks that a page shows, with their hosts and files replaced by a test's own. */
export const asShown = (tasks, replacements, more = '') => file(`do:\n${onLoopback(tasks, replacements)}${more}`);
