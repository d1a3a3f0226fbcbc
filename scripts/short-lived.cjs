// Tunes V8 for the thousands of processes and threads that tests start, most of which live for a second or two.
// Preload it with NODE_OPTIONS, which does not accept these flags itself. They change no behaviour.
const { setFlagsFromString } = process.getBuiltinModule('node:v8');
const { isMainThread } = process.getBuiltinModule('node:worker_threads');

// The flags hold for the whole process. One that has a limit on its heap is testing that limit.
if (isMainThread && !process.execArgv.some((flag) => flag.startsWith('--max-old-space-size'))) {
  // A heap that starts small is collected again and again while modules load.
  setFlagsFromString('--min-semi-space-size=16 --initial-old-space-size=256');
  // Optimising code pays only if the code then runs for a while. Later versions of V8 lack this flag.
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=1000000');
}
