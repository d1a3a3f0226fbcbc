import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { link } from 'node:fs/promises';
import { expect, test, vi } from 'vitest';
import { backUp } from '../../../src/store/sqlite/backup.ts';
import { file, setUp } from '../../support/engine.ts';

// The real file system, with the refusals of Windows on a volume that has no hard links.
vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  const refuse = () => Promise.reject(Object.assign(new Error('operation not permitted'), { code: 'EPERM' }));
  async function open(path, flags) {
    const handle = await real.open(path, flags);
    return flags === 'r' ? Object.assign(handle, { sync: refuse }) : handle;
  }
  return { ...real, open, link: vi.fn(refuse) };
});

const workflows = file('do: [ done: { set: { done: true } } ]');

test('a backup needs no hard link, and no sync of what is open only for reading', async () => {
  const { db, folder, start, reopen } = await setUp({ workflows });
  await (await start({}, { id: 'a' })).result();
  await backUp(db, folder.path('copies/copy.db'));
  expect(readdirSync(folder.path('copies'))).toEqual(['copy.db']);
  const restored = await reopen({ db: folder.path('copies/copy.db') });
  expect(await restored.run('a').result()).toEqual({ done: true });
});

test('without hard links, a file that appears during the backup is not replaced', async () => {
  const { db, folder } = await setUp({ workflows });
  vi.mocked(link).mockImplementationOnce(async (_, destination) => {
    writeFileSync(destination, 'theirs');
    throw new Error('not supported');
  });
  await expect(backUp(db, folder.path('copies/copy.db'))).rejects.toMatchObject({ code: 'conflict' });
  expect(readdirSync(folder.path('copies'))).toEqual(['copy.db']);
  expect(readFileSync(folder.path('copies/copy.db'), 'utf8')).toBe('theirs');
});
