// Replaces the compiled entry point unwind/server with a bundle of src/server and the parts of Hono and prom-client that
// it uses, so that users need not install those. The engine stays outside: the handler must share the application's.
import { readFileSync } from 'node:fs';
import { builtinModules } from 'node:module';
import { dirname, join, relative, resolve } from 'node:path';
import { build } from 'rolldown';
import { esmExternalRequirePlugin } from 'rolldown/plugins';
import { writeLicences } from './bundle-licences.js';

const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const SERVER = resolve('src/server');

const keepEngineOutside = {
  name: 'keep-engine-outside',
  resolveId(specifier, importer) {
    if (specifier.startsWith('#')) return { id: specifier, external: true };
    if (!specifier.startsWith('.') || !importer?.startsWith(SERVER)) return undefined;
    const path = relative(SERVER, join(dirname(importer), specifier)).replaceAll('\\', '/');
    return path.startsWith('../') ? { id: path.replace(/ts$/, 'js'), external: true } : undefined;
  },
};

const TRACING = '@opentelemetry/api';

/**
 * prom-client requires this package. The import that rolldown would write for that reads an export which the package
 * lacks, and an application's bundler warns of it.
 */
const reexportTracing = {
  name: 'reexport-tracing',
  resolveId(specifier, _, { kind }) {
    if (specifier !== TRACING) return undefined;
    return kind === 'require-call' ? '\0tracing' : { id: TRACING, external: true };
  },
  load: (id) => (id === '\0tracing' ? `export * from '${TRACING}';` : undefined),
};

// A `require` of these becomes an import, which an application's bundler can follow as ESM and as CommonJS.
const installed = new RegExp(
  `^(node:|(${[...builtinModules, ...Object.keys(dependencies).filter((name) => name !== TRACING)].join('|')})(/|$))`,
);

export async function bundleServer() {
  const { output } = await build({
    input: join(SERVER, 'index.ts'),
    platform: 'neutral',
    resolve: { mainFields: ['module', 'main'], conditionNames: ['node', 'import', 'default'] },
    makeAbsoluteExternalsRelative: false,
    plugins: [keepEngineOutside, reexportTracing, esmExternalRequirePlugin({ external: [installed] })],
    output: { file: 'dist/server/index.js', comments: false },
  });
  writeLicences(output, 'dist/server/licences.txt');
}
