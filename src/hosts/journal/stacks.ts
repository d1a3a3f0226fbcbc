import { posix, win32 } from 'node:path';
import { fileURLToPath } from 'node:url';
import { IS_BUNDLED, packageFile } from '../../steps/package-files.ts';

const FRAME = /^\s+at (?:.*? \()?(?:async )?(.+?)(:\d+:\d+)\)?$/;

const withSlashes = (path: string) => path.replaceAll('\\', '/');

/** In an application's bundle, the engine's frames cannot be told from the user's. */
const OUR_FOLDERS = IS_BUNDLED ? [] : ['src/', 'dist/'].map(packageFile).map(withSlashes);

function pathOf(script: string): string {
  try {
    return script.startsWith('file:') ? fileURLToPath(script) : script;
  } catch {
    // The stack comes from a worker on another operating system.
    return script;
  }
}

/** The file, line and column of a frame, unless it is Node's or the engine's. */
function placeOf(line: string): string | undefined {
  const [, script, position] = FRAME.exec(line) ?? [];
  if (script === undefined) return undefined;
  const path = pathOf(script);
  const isFile = posix.isAbsolute(path) || win32.isAbsolute(path);
  return isFile && !OUR_FOLDERS.some((folder) => withSlashes(path).startsWith(folder)) ? path + position : undefined;
}

/** The first frame of a stack that is in the user's own code. */
export const whereIn = (stack: string): string | undefined =>
  stack
    .split('\n')
    .map(placeOf)
    .find((place) => place !== undefined && !/[\\/]node_modules[\\/]/.test(place));

/** A stack that reaches the user's code is clearer without the engine's frames. Any other stack may show a bug in the engine. */
export const withoutOurFrames = (stack: string): string =>
  whereIn(stack) === undefined
    ? stack
    : stack
        .split('\n')
        .filter((line) => !/^\s+at /.test(line) || placeOf(line) !== undefined)
        .join('\n');

/** Only the places of a stack's frames. Its message, and even the names of its functions, may come from user data. */
export const placesIn = (stack: string): string =>
  stack
    .split('\n')
    .flatMap((line) => placeOf(line) ?? [])
    .map((place) => `    at ${place}`)
    .join('\n');
