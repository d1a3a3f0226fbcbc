import { readdirSync, rmSync } from 'node:fs';
import { openSqliteStore } from '../../src/store/sqlite/index.ts';
import { scratchFolder } from '../support/folder.ts';
import { storeContract } from './contract/index.ts';

storeContract(() => {
  const folder = scratchFolder();
  return {
    open: () => openSqliteStore(folder.path('runs.db'), { create: true }),
    kill: (owner) => rmSync(folder.path(readdirSync(folder.root).find((name) => name.endsWith(`-owner-${owner}`)))),
  };
});
