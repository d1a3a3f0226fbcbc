import { randomUUID } from 'node:crypto';
import { checkFakes } from '../options.ts';
import type { Subject } from '../read/subject.ts';
import { SimulatedAttempts } from './attempts.ts';
import { Choices } from './choices.ts';
import { Events } from './events.ts';
import { makeForcedMove } from './forced-moves.ts';
import { makeMove, type PlayContext } from './moves.ts';
import { Services } from './services.ts';
import { SimulatedRun } from './simulated-run.ts';
import type { End, Played } from './trace.ts';
import { World } from './world.ts';

/** Tasks, attempts and timers together. */
const LONGEST_SCHEDULE = 20_000;
/** For a workflow that does not end even when all goes well, and would otherwise take minutes to search. */
const SHORT_SCHEDULE = 500;

/** A run that has ended keeps its locks until its incidents are repaired. */
const awaitsOperator = ({ state }: SimulatedRun) =>
  state.incidents.some(({ holds }) => holds) || (state.ending && (state.lock ?? state.childLocks));

function nextMove(simulation: PlayContext): Promise<void> | undefined {
  for (const run of simulation.world.runs) {
    const move = makeForcedMove(simulation, run);
    if (move) return move;
  }
  return makeMove(simulation);
}

async function playOut(simulation: PlayContext): Promise<End> {
  const { world, attempts } = simulation;
  const { subject, runs, choices, trace } = world;
  const { name: workflow, pinned } = subject.root.workflow;
  // A real service remembers keys from one schedule to the next.
  const nonce = subject.options.call?.length ? randomUUID() : 'explore';
  const { input } = world.case;
  const info = { id: 'explore', workflow, nonce, input, startedAt: world.now, definition: pinned?.hash };
  const run = new SimulatedRun(world, subject.root, info);
  runs.push(run);
  await run.begin();
  for (let moves = 0; !run.ending; moves++) {
    if (runs.some(({ execution }) => execution.hasBug)) return 'bug';
    if (attempts.isEndless) return 'endless';
    const isShort = subject.goesOnForEver && !choices.isRepeating && !run.state.failing;
    if (Math.max(moves, trace.length) > (isShort ? SHORT_SCHEDULE : LONGEST_SCHEDULE)) return 'cut';
    const move = nextMove(simulation);
    if (!move) return runs.some(awaitsOperator) ? 'held' : 'stalled';
    await move;
  }
  return 'ended';
}

/** Plays the schedule that takes these turns, as far as they come up, and the usual course everywhere else. */
export async function play(subject: Subject, turns: string[], findsSites = false): Promise<Played> {
  const fakes = await subject.options.fakes?.();
  if (subject.options.fakes) checkFakes(fakes!);
  const choices = new Choices(new Set(turns));
  const world = new World(subject, choices, findsSites);
  const events = new Events(world);
  const attempts = new SimulatedAttempts(world, new Services(world, events, fakes));
  const end = await playOut({ world, events, attempts });
  const { trace, runs, isMadeUp } = world;
  return { end, trace, runs, choices, case: world.case, fakes, isMadeUp };
}
