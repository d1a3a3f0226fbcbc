// Installs the dependencies if the lockfile is newer than they are, and builds.
import { execSync } from 'node:child_process';
import { statSync } from 'node:fs';

const changedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isInstalled = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');

execSync(isInstalled ? 'npm run -s build' : 'npm ci', { stdio: 'inherit' });
