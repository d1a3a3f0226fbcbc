// Parsing the command's largest chunk is a third of a short run. Node 20 keeps no compiled code for a module, so the
// chunk becomes a script that has some, behind a module with the same exports.
import { writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'rolldown';
import { Visitor } from 'rolldown/utils';

/** A script cannot import, so it is handed its module's `import`. */
const importThroughModule = {
  name: 'import-through-module',
  transform(code) {
    const calls = [];
    new Visitor({ ImportExpression: ({ start }) => calls.push(start) }).visit(this.parse(code));
    return calls.reduceRight((text, at) => `${text.slice(0, at)}$${text.slice(at)}`, code);
  },
};

function compiledCode(source, filename) {
  // Else only the outermost function is compiled. The flags must be the usual ones again when the code is written.
  setFlagsFromString('--no-lazy');
  const script = new Script(source, { filename });
  setFlagsFromString('--lazy');
  return script.createCachedData();
}

export async function precompile(file, exports, output) {
  const { output: built } = await build({
    input: file,
    platform: 'node',
    external: (name) => name !== file,
    transform: { define: { 'import.meta.url': '$url' } },
    plugins: [importThroughModule],
    write: false,
    output: { ...output, format: 'cjs', strict: true },
  });
  const source = `(function (exports, require, $import, $url) {${built[0].code}\n})`;
  writeFileSync(`${file}.script`, source);
  writeFileSync(`${file}.compiled`, compiledCode(source, basename(file)));
  // Another version of Node passes over the compiled code, and reads the source.
  writeFileSync(
    file,
    `import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Script } from 'node:vm';
const { url } = import.meta;
const filename = import.meta.filename + '.script';
const cachedData = readFileSync(import.meta.filename + '.compiled');
const script = new Script(readFileSync(filename, 'utf8'), { filename, cachedData });
const all = {};
script.runInThisContext()(all, createRequire(url), (name, options) => import(name, options), url);
const { ${exports.map((name, index) => `${name}: _${index}`)} } = all;
export { ${exports.map((name, index) => `_${index} as ${name}`)} };
`,
  );
}
