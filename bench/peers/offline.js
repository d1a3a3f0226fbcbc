import { spawnSync } from 'node:child_process';
import os from 'node:os';

/** Returns only in a network namespace that has nothing but loopback. Elsewhere it runs the script again in one, and exits. */
export function stayOffline() {
  if (Object.keys(os.networkInterfaces()).every((name) => name === 'lo')) return;
  const args = ['-rn', 'sh', '-c', 'ip link set lo up && exec "$@"', 'sh', ...process.argv];
  const { status, error } = spawnSync('unshare', args, { stdio: 'inherit' });
  if (error) throw error;
  process.exit(status ?? 1);
}
