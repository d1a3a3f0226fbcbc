export const EXIT = { ok: 0, findings: 1, usage: 2, completed: 0, faulted: 1, cancelled: 3, blocked: 4 } as const;

/** A steps module may hold a pool or a timer open, which would keep the process alive. */
export async function exitOnceWritten(): Promise<never> {
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  );
  process.exit();
}
