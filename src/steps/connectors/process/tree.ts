import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** How long a process has after SIGTERM. It is well inside the grace period of an attempt. */
const TIME_TO_STOP = 2000;
const LOOK_EVERY = 25;

function statusOf(pid: string) {
  try {
    // The name comes first, and may hold spaces and brackets.
    const [state, parent, , session] = readFileSync(`/proc/${pid}/stat`, 'latin1')
      .replace(/^.*\) /s, '')
      .split(' ');
    return state === 'Z' ? [] : [{ pid: Number(pid), parent: Number(parent), session: Number(session) }];
  } catch {
    return [];
  }
}

/** The living processes of these sessions. One that a member has started in a new session adds that to them. */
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

/** Ends the leader of a session and all that it started. Its group is not enough: `timeout`, for one, leaves that. */
export async function endTree(leader: number): Promise<void> {
  const sessions = new Set([leader]);
  const send = (name: NodeJS.Signals | 0) =>
    (process.platform === 'linux' ? membersOf(sessions) : [-leader]).filter((target) => signal(target, name)).length;
  const deadline = performance.now() + TIME_TO_STOP;
  for (let left = send('SIGTERM'); left > 0; left = send(0)) {
    if (performance.now() > deadline) {
      // Stopped first, so that none can start another in between.
      send('SIGSTOP');
      return void send('SIGKILL');
    }
    await sleep(LOOK_EVERY);
  }
}

// `membersOf` for when Node is gone. Each member is stopped as it is found. With no /proc, only the group is killed.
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
 * Has a process and all that it started killed if Unwind dies, or the attempt that follows would run beside them. The
 * watcher reads a pipe that only Unwind holds. Returns the way to dismiss it.
 */
export function tieToUnwind(leader: number): () => void {
  const watcher = spawn('/bin/sh', ['-c', WATCHER, 'unwind-watcher', String(leader)], {
    detached: true,
    env: {},
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.on('error', () => {}).unref();
  watcher.stdin?.on('error', () => {});
  return () => void watcher.stdin?.end('\n');
}
