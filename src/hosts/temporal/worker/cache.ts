import { createHash, randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { mkdir, readFile, rename, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import envPaths from 'env-paths';

export interface Built {
  code: string;
  /** The files that went into the bundle. */
  sources: string[];
}

const digest = (data: string | Buffer) => createHash('sha256').update(data).digest('hex');

/** One digest for all the files. There are hundreds of small ones, which are read several times faster in this thread. */
const digestOf = (sources: string[]) => digest(sources.map((file) => digest(readFileSync(file))).join());

async function read(file: string): Promise<string | undefined> {
  const text = await readFile(file, 'utf8');
  const end = text.indexOf('\n');
  const { sources, sum } = JSON.parse(text.slice(0, end)) as { sources: string[]; sum: string };
  return digestOf(sources) === sum ? text.slice(end + 1) : undefined;
}

async function write(file: string, { code, sources }: Built, builtFrom: number): Promise<void> {
  const sum = digestOf(sources);
  // A file that changed during the build may differ from what the bundler read.
  for (const source of sources) if ((await stat(source)).mtimeMs > builtFrom) return;
  const draft = `${file}.${randomUUID()}`;
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  await writeFile(draft, `${JSON.stringify({ sources, sum })}\n${code}`);
  await rename(draft, file);
}

/** The bundle for this key, cached until one of its sources changes. A cache that cannot be used is ignored. */
export async function cached(key: string, build: () => Promise<Built>): Promise<string> {
  const file = join(envPaths('unwind', { suffix: '' }).cache, 'bundles', digest(key));
  const known = await read(file).catch(() => undefined);
  if (known !== undefined) return known;
  const builtFrom = Date.now();
  const built = await build();
  await write(file, built, builtFrom).catch(() => {});
  return built.code;
}
