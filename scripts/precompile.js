// Parsing the command's largest chunk is a third of a short run. Node 20 keeps no compiled code for a module, so the
// chunk becomes a script that has some, behind a module with the same exports.
import { statSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { crc32 } from 'node:zlib';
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

/**
 * Names a build of Node. V8 checks only its own version, which releases of Node share, and then crashes on the other
 * release's code. This function's text goes into the loader.
 */
const thisNode = () => [process.version, process.platform, process.arch, statSync(process.execPath).size].join(' ');

export async function precompile(file, exports, output) {
  const { output: built } = await build({
    input: file,
    platform: 'node',
    external: (name) => name !== file,
    transform: { define: { 'import.meta.url': '$url' } },
    plugins: [importThroughModule],
    write: false,
    // One other character would make the text slower to decode, and twice as large.
    output: { ...output, format: 'cjs', strict: true, charset: 'ascii' },
  });
  const source = `(function (exports, require, $import, $url) {${built[0].code}\n})`;
  const compiled = compiledCode(source, basename(file));
  writeFileSync(`${file}.script`, source);
  writeFileSync(`${file}.compiled`, compiled);
  // V8 notices neither damage to the compiled code nor a patch that keeps the source's length, hence the checksum.
  writeFileSync(
    file,
    `import { readFileSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Script } from 'node:vm';
const { url } = import.meta;
const require = createRequire(url);
const filename = import.meta.filename + '.script';
const source = readFileSync(filename);
function compiledCode() {
  if ((${thisNode})() !== ${JSON.stringify(thisNode())}) return undefined;
  const { crc32 } = require('node:zlib');
  const compiled = readFileSync(import.meta.filename + '.compiled');
  return crc32(compiled, crc32(source)) === ${crc32(compiled, crc32(source))} ? compiled : undefined;
}
const script = new Script(source.toString(), { filename, cachedData: compiledCode() });
const all = {};
script.runInThisContext()(all, require, (name, options) => import(name, options), url);
const { ${exports.map((name, index) => `${name}: _${index}`)} } = all;
export { ${exports.map((name, index) => `_${index} as ${name}`)} };
`,
  );
}
