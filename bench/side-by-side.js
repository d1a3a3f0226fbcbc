import { measureApart, median } from './support.js';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

/**
 * Measures each `[script, ...flags]` in turn, round after round, and gives their medians. A ratio is to the first
 * script in the same round, because the machine's speed drifts.
 */
export function sideBySide(base, commands) {
  const rounds = Array.from({ length: ROUNDS }, () =>
    commands.map(([script, ...flags]) => measureApart(new URL(script, base), flags)),
  );
  return commands.map((_, index) => {
    const across = (figure) => rounds.map((round) => figure(round[index], round[0]));
    const shares = across((one, first) => one.sagasPerSecond / first.sagasPerSecond);
    return {
      peer: rounds[0][index].peer,
      sagasPerSecond: median(across((one) => one.sagasPerSecond)),
      share: median(shares),
      shares: shares.map((share) => share.toFixed(2)).join(' '),
      p50Ms: median(across((one) => one.p50Ms)),
      latencyRatio: median(across((one, first) => one.p50Ms / first.p50Ms)),
      cpuMsPerSaga: median(across((one) => one.cpuMsPerSaga)),
      otherCores: Math.max(...across((one) => one.otherCores).flat()),
    };
  });
}
