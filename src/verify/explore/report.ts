export const RULES = [
  'effect-left',
  'effect-repeated',
  'ended-early',
  'unknown-outcome',
  'undo-breaks',
  'undo-lacks-output',
  'never-ends',
  'never-completes',
  'workflow-breaks',
  'not-idempotent',
  'late-effect',
  'forgotten-key',
  'wrong-answer',
  'invariant',
  'handler-unreached',
] as const;

export type ExploreRule = (typeof RULES)[number];

export interface Location {
  file?: string;
  line?: number;
}

export interface ExploreFinding extends Location {
  rule: ExploreRule;
  workflow: string;
  /** The task's pointer, or the step's name in a TypeScript workflow. */
  task: string;
  message: string;
  fix: string;
  faults: number;
  /** The shortest schedule that shows it, in words. Empty for a handler that no schedule reached, and if no run could start. */
  story: string[];
  /** Replays that schedule. */
  token?: string;
}

/** Something that the search could not look into. */
export interface ExploreGap extends Location {
  message: string;
  token?: string;
}

/** What was searched in full. */
export interface ExploreBound {
  /** Every schedule with up to this many faults was played. It is -1 if not even those without any were. */
  faults: number;
  /** Set if not every order was tried: how often a schedule could depart from the usual one. */
  departures?: number;
  /** Set for several runs. */
  runs?: number;
  /** Set if orders that cannot differ had to be played too, since the fakes' `state` does not tell them apart. */
  isUnreduced?: true;
  /** The search reached `maxSchedules` before the bound that was asked for. */
  stopped: boolean;
  /** How many of the schedules were random ones beyond the bound. */
  random: number;
  seed: number;
}

export interface ExploreReport {
  workflow: string;
  schedules: number;
  findings: ExploreFinding[];
  /** Absent for a replay. */
  bound?: ExploreBound;
  /** What happened, for a replay. */
  story?: string[];
  /** The tasks that no schedule started. */
  unreached: (Location & { workflow: string; task: string })[];
  gaps: ExploreGap[];
  /** How many findings `ignore` left out. */
  ignored: number;
  /** What the search covered, in sentences. */
  summary: string[];
}
