import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** Writes the licence of each package that has code in these chunks of a bundle. */
export function writeLicences(chunks, target) {
  const folders = chunks.flatMap(({ moduleIds = [] }) =>
    moduleIds.flatMap((file) => /^.*node_modules[\\/](@[^\\/]+[\\/])?[^\\/]+/.exec(file)?.[0] ?? []),
  );
  const licences = [...new Set(folders)].sort().map((folder) => {
    const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name));
    const { name, license } = JSON.parse(readFileSync(join(folder, 'package.json'), 'utf8'));
    return `${name}\n\n${file ? readFileSync(join(folder, file), 'utf8') : `License: ${license}\n`}\n`;
  });
  writeFileSync(target, licences.join(''));
}
