// Replaces the compiled command with a bundle, since loading hundreds of small modules takes longer than a short run.
// Packages that only the command uses are devDependencies, and users get just the parts of them that are bundled here.
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { build } from 'rolldown';
import { writeLicences } from './bundle-licences.js';
import { bundleServer } from './bundle-server.js';

const { dependencies, peerDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));

/** Bundled although users have them installed, because every start loads them. */
const STARTUP = /^(yaml|ajv|ajv-formats|@noble\/hashes|@opentelemetry\/api|fastest-levenshtein|croner|get-tsconfig)$/;
const [SOURCE, OUTPUT, CHUNKS] = [resolve('src'), resolve('dist/cli'), 'bundle'];

const VALIDATOR = join(SOURCE, 'dsl/compile/validator.ts');

function isExternal(specifier, importer = '') {
  if (/^(node:|#console-files)/.test(specifier)) return true;
  const [name] = /^(@[^/]+\/)?[^/]*/.exec(specifier);
  // The server and its libraries share the installed zod. They need all of it, which would slow every other command.
  const isLibrary = importer.includes('node_modules');
  if (name === 'zod') return isLibrary || importer.startsWith(join(SOURCE, 'server'));
  if (isLibrary) return false;
  return name in peerDependencies || (name in dependencies && !STARTUP.test(name));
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

/** `import(String(path))` hides a module from an application's bundler. The command's bundle includes the module. */
const revealImports = {
  name: 'reveal-imports',
  transform: (code, file) =>
    file.startsWith(SOURCE) ? code.replace(/import\(String\(('.+?')\)\)/g, 'import($1)') : undefined,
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
    plugins: [keepPlaces, revealImports, deferValidator],
    output: {
      ...shared,
      chunkFileNames: `${CHUNKS}-[hash].js`,
      codeSplitting: { groups: [{ name: 'at-once', tags: ['$initial'], test: (file) => !file.endsWith('main.ts') }] },
    },
  },
  { ...options, input: VALIDATOR, output: { ...shared, format: 'cjs', entryFileNames: `${CHUNKS}-validator.cjs` } },
]);
writeLicences(
  builds.flatMap((one) => one.output),
  join(OUTPUT, `${CHUNKS}-licences.txt`),
);
await bundleServer();
