// Replaces the compiled command with a bundle, since loading hundreds of small modules takes longer than a short run.
import { appendFileSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { build } from 'rolldown';

/** What every start needs. The other packages load on first use, from where they are installed. */
const BUNDLED = /^(yaml|commander|ajv|ajv-formats|zod|@noble\/hashes|fastest-levenshtein)($|\/)/;
const [SOURCE, OUTPUT, CHUNKS] = [resolve('src'), resolve('dist/cli'), 'bundle'];

function isExternal(name, importer = '') {
  if (name.startsWith('.') || isAbsolute(name)) return false;
  if (name.startsWith('node:')) return true;
  if (importer.includes('node_modules')) return false;
  // Other libraries take schemas, which must come from the copy of zod that they use.
  return !BUNDLED.test(name) || (name.startsWith('zod') && !importer.startsWith(join(SOURCE, 'dsl')));
}

/** A module that looks for files beside itself finds them beside its compiled copy. */
const keepPlaces = {
  name: 'keep-places',
  transform(code, file) {
    if (!file.startsWith(SOURCE) || !code.includes('import.meta.url')) return undefined;
    const place = JSON.stringify(`../${relative(SOURCE, file).replaceAll('\\', '/').replace(/ts$/, 'js')}`);
    return code.replaceAll('import.meta.url', `new URL(String(${place}), import.meta.url).href`);
  },
};

for (const name of readdirSync(OUTPUT)) if (name.startsWith(CHUNKS)) rmSync(join(OUTPUT, name));

const { output } = await build({
  input: join(SOURCE, 'cli/main.ts'),
  platform: 'node',
  external: isExternal,
  plugins: [keepPlaces],
  logLevel: 'silent',
  output: { dir: OUTPUT, chunkFileNames: `${CHUNKS}-[hash].js`, comments: false },
});

const folders = output.flatMap(({ moduleIds = [] }) =>
  moduleIds.flatMap((file) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0] ?? []),
);
for (const folder of [...new Set(folders)].sort()) {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  const { name } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  appendFileSync(join(OUTPUT, `${CHUNKS}-licences.txt`), `${name}\n\n${readFileSync(join(folder, licence), 'utf8')}\n`);
}
