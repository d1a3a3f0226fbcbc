import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** How long a process has after SIGTERM. It is well inside the grace period of an attempt. */
const TIME_TO_STOP = 2000;
const POLL_INTERVAL = 25;

function statusOf(pid: string) {
  try {
    // The command's name comes first in /proc/PID/stat, and may contain spaces and parentheses.
    const [state, parent, , session] = readFileSync(`/proc/${pid}/stat`, 'latin1')
      .replace(/^.*\) /s, '')
      .split(' ');
    return state === 'Z' ? [] : [{ pid: Number(pid), parent: Number(parent), session: Number(session) }];
  } catch {
    return [];
  }
}

/**
 * The live processes in these sessions. When a member has a child in a new session, that session is added to the set.
 */
function membersOf(sessions: Set<number>): number[] {
  const all = readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .flatMap(statusOf);
  const members = new Set<number>();
  for (let before = -1; before !== members.size;) {
    before = members.size;
    for (const { pid, parent, session } of all) {
      if (members.has(parent)) sessions.add(session);
      if (sessions.has(session)) members.add(pid);
    }
  }
  return [...members];
}

function signal(target: number, name: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(target, name);
  } catch {
    return false;
  }
}

/**
 * Ends a session leader and its descendants. Signalling the process group would miss programs that leave it, such as
 * `timeout`.
 */
export async function endTree(leader: number): Promise<void> {
  const sessions = new Set([leader]);
  const send = (name: NodeJS.Signals | 0) =>
    (process.platform === 'linux' ? membersOf(sessions) : [-leader]).filter((target) => signal(target, name)).length;
  const deadline = performance.now() + TIME_TO_STOP;
  for (let left = send('SIGTERM'); left > 0; left = send(0)) {
    if (performance.now() > deadline) {
      // SIGSTOP comes first, so that no process can fork before it is killed.
      send('SIGSTOP');
      return void send('SIGKILL');
    }
    await sleep(POLL_INTERVAL);
  }
}

// `membersOf` as a shell script, for when Node has died. Each member is stopped as it is found. Without /proc, only the
// process group is killed.
const WATCHER = `read -r _ && exit
group=-$1 sessions=" $1 " members=" " before=
until [ "$members" = "$before" ]; do
  before=$members
  for file in /proc/[0-9]*/stat; do
    read -r status <"$file" || continue
    set -- "\${status%% *}" \${status##*) }
    case $members in *" $1 "*) continue ;; *" $3 "*) sessions="$sessions$5 " ;; esac
    case $sessions in *" $5 "*) kill -s STOP "$1"; members="$members$1 " ;; esac
  done
done
kill -s KILL -- "$group" $members`;

/**
 * Starts a watcher that kills a process and its descendants if Unwind dies, so that they cannot overlap the next
 * attempt. The watcher waits on a pipe that only Unwind holds. Returns a function that dismisses the watcher.
 */
export function killIfUnwindDies(leader: number): () => void {
  const watcher = spawn('/bin/sh', ['-c', WATCHER, 'unwind-watcher', String(leader)], {
    detached: true,
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.on('error', () => {}).unref();
  watcher.stdin?.on('error', () => {});
  return () => void watcher.stdin?.end('\n');
}
