// Replaces the compiled command with a bundle, since loading hundreds of small modules takes longer than a short run.
import { appendFileSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { build } from 'rolldown';

/** What every start needs. The other packages load on first use, from where they are installed. */
const BUNDLED =
  /^(yaml|commander|ajv|ajv-formats|zod|@noble\/hashes|fastest-levenshtein|croner|@opentelemetry\/api)($|\/)/;
const [SOURCE, OUTPUT, CHUNKS] = [resolve('src'), resolve('dist/cli'), 'bundle'];

const VALIDATOR = join(SOURCE, 'dsl/compile/validator.ts');

function isExternal(name, importer = '') {
  if (name.startsWith('.') || isAbsolute(name)) return false;
  if (name.startsWith('node:')) return true;
  if (importer.includes('node_modules')) return false;
  // The server's libraries take schemas, which must come from the copy of zod that they use.
  return !BUNDLED.test(name) || (name.startsWith('zod') && importer.startsWith(join(SOURCE, 'server')));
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

/** Most files have no schema. Compiling one cannot wait for an import, so the validator is required. */
const deferValidator = {
  name: 'defer-validator',
  transform(code, file) {
    if (file !== VALIDATOR) return undefined;
    const load = `createRequire(import.meta.url)('./${CHUNKS}-validator.cjs')`;
    const stubs = Array.from(
      code.matchAll(/^export function (\w+)/gm),
      ([, name]) => `export const ${name} = (...given) => ${load}.${name}(...given);`,
    );
    return ["import { createRequire } from 'node:module';", ...stubs].join('\n');
  },
};

for (const name of readdirSync(OUTPUT)) if (name.startsWith(CHUNKS)) rmSync(join(OUTPUT, name));

// Names stay, for stack traces.
const shared = { dir: OUTPUT, comments: false, minify: { mangle: false, compress: false } };
const options = { platform: 'node', external: isExternal, logLevel: 'silent' };
const builds = await build([
  {
    ...options,
    input: join(SOURCE, 'cli/main.ts'),
    plugins: [keepPlaces, deferValidator],
    output: {
      ...shared,
      chunkFileNames: `${CHUNKS}-[hash].js`,
      codeSplitting: { groups: [{ name: 'at-once', tags: ['$initial'], test: (file) => !file.endsWith('main.ts') }] },
    },
  },
  { ...options, input: VALIDATOR, output: { ...shared, format: 'cjs', entryFileNames: `${CHUNKS}-validator.cjs` } },
]);
const output = builds.flatMap((one) => one.output);
const folders = output.flatMap(({ moduleIds = [] }) =>
  moduleIds.flatMap((file) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0] ?? []),
);
for (const folder of [...new Set(folders)].sort()) {
  const licence = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
  const { name } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
  appendFileSync(join(OUTPUT, `${CHUNKS}-licences.txt`), `${name}\n\n${readFileSync(join(folder, licence), 'utf8')}\n`);
}
