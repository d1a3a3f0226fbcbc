// What runs on the commit thread. It has a connection of its own, with the same durability as the engine's.
import { parentPort, receiveMessageOnPort, workerData } from 'node:worker_threads';
import { Appender } from './appender.ts';
import { RELEASE, type Reply, type ThreadSetup } from './commit-thread.ts';
import { openDatabase } from './database.ts';
import { IS_LISTED } from './owners.ts';
import { applyChange, changesIn, type Parcel } from './run-change.ts';
import { Runs } from './runs.ts';

/** Other processes find the write lock by trying now and then, so it must be free for a part of the time. */
const REST_FOR_EACH_MILLISECOND = 0.2;
/** Milliseconds of rest that may be saved up, and that may be owed. */
const MOST_REST = 10;

const { file, owner, release } = workerData as ThreadSetup & { release: string };
if (release !== RELEASE) throw new Error(`this process runs Unwind ${release}, and ${RELEASE} is now installed`);
const port = parentPort!;
const db = await openDatabase(file, { create: false });
const [runs, rows, isListed] = [new Runs(db), new Appender(db), db.prepare(IS_LISTED)];
const neverSignalled = new Int32Array(new SharedArrayBuffer(4));
let restUntil = 0;

const commit = db.transaction((parcels: Parcel[]) => {
  if (!isListed.get(owner)) return undefined;
  rows.clear();
  const keys = parcels.map((parcel) => Array.from(changesIn(parcel), (change) => applyChange(runs, rows, change)));
  rows.flush();
  return keys;
});

function tryToCommit(parcels: Parcel[]): number[][] | undefined {
  try {
    return commit.immediate(parcels);
  } catch {
    // The engine tries again on its own connection, and reports what it meets there.
    return undefined;
  }
}

/** All the parcels that have come share one commit. */
function commitWaiting(first: Parcel): Reply[] {
  // A timer would sleep for a whole millisecond, which is longer than a commit.
  Atomics.wait(neverSignalled, 0, 0, restUntil - performance.now());
  const parcels = [first];
  for (let next; (next = receiveMessageOnPort(port));) parcels.push(next.message as Parcel);
  const began = performance.now();
  const keys = tryToCommit(parcels);
  const took = performance.now() - began;
  restUntil = Math.max(restUntil, began - MOST_REST) + took + Math.min(took * REST_FOR_EACH_MILLISECOND, MOST_REST);
  return parcels.map((_, index) => keys && { keys: keys[index]!, took: took / parcels.length });
}

port.on('message', (message: Parcel | 'close') => {
  if (message !== 'close') return port.postMessage(commitWaiting(message));
  db.close();
  port.close();
});
port.postMessage([]);
