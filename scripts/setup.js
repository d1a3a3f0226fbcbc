// Installs the dependencies if the lockfile is newer than they are, and builds. With --programs, it also finds or
// installs the programs that tests need.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { findPrograms } from './programs.js';

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');

execSync(isInstalled ? 'npm run -s build' : 'npm ci', { stdio: 'inherit' });
if (process.argv.includes('--programs')) findPrograms();
