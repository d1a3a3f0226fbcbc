import { fileURLToPath } from 'node:url';
import { defineConfig, normalizePath } from 'vite';

const root = normalizePath(fileURLToPath(new URL('.', import.meta.url)));

export default defineConfig({
  // Relative addresses, so that a proxy can serve the console under any path.
  base: './',
  build: {
    outDir: '../../dist/console',
    emptyOutDir: true,
    license: { fileName: 'licenses.txt' },
    // The console takes a few functions from the engine's modules, and must not get the rest with them.
    rolldownOptions: { treeshake: { moduleSideEffects: (id) => id.startsWith(root) } },
  },
});
