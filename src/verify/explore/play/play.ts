import { randomUUID } from 'node:crypto';
import { checkFakes } from '../options.ts';
import type { Subject } from '../read/subject.ts';
import type { Visit } from '../reduction.ts';
import { SimulatedAttempts } from './attempts.ts';
import { Choices, RunChoices } from './choices.ts';
import { Events } from './events.ts';
import { makeForcedMove } from './forced-moves.ts';
import { makeMove, type PlayContext } from './moves.ts';
import { nameOfPosition, positionOf } from './positions.ts';
import { Services } from './services.ts';
import { Shared } from './shared.ts';
import { interleave, Side } from './side-by-side.ts';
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
  const { subject, runs, choices, trace, side, input } = world;
  const { name: workflow, pinned } = subject.root.workflow;
  const id = side ? `explore-${side.number}` : 'explore';
  // A real service remembers keys from one schedule to the next.
  const nonce = subject.options.call?.length ? randomUUID() : id;
  const info = { id, workflow, nonce, input, startedAt: world.now, definition: pinned?.hash };
  const run = new SimulatedRun(world, subject.root, info);
  runs.push(run);
  await run.begin();
  for (let moves = 0; !run.ending; moves++) {
    if (runs.some(({ execution }) => execution.hasBug)) return 'bug';
    if (attempts.isEndless) return 'endless';
    const isShort = subject.goesOnForEver && !choices.isRepeating && !run.state.failing;
    if (Math.max(moves, trace.length) > (isShort ? SHORT_SCHEDULE : LONGEST_SCHEDULE)) return 'cut';
    const move = nextMove(simulation);
    if (!move) return world.isShutOut || runs.some(awaitsOperator) ? 'held' : 'stalled';
    await move;
  }
  await attempts.providers.land(Infinity);
  return 'ended';
}

async function playWorld(world: World, choices: Choices): Promise<Played> {
  const { fakes } = world.shared;
  const events = new Events(world);
  const attempts = new SimulatedAttempts(world, new Services(world, events, fakes));
  const end = await playOut({ world, events, attempts });
  const { trace, runs, isMadeUp } = world;
  return { end, trace, runs, choices, case: world.playedCase, fakes, isMadeUp };
}

async function playTogether(worlds: World[], shared: Shared, choices: Choices, visit?: Visit): Promise<Played> {
  const sides: Played[] = [];
  for (const [index, world] of worlds.entries())
    await world.side!.start(async () => void (sides[index] = await playWorld(world, choices)));
  const notePosition = () => {
    if (!visit || visit.isOver) return;
    if (choices.hasTakenAll) visit.reach(positionOf(worlds, shared, visit.reader), choices.passed.length);
    // The next move may be one that no schedule has made, so the state's collections must be watched by then.
    else visit.reader.read(shared.fakes!.state);
  };
  await interleave(
    worlds.map(({ side }) => side!),
    choices,
    notePosition,
  );
  notePosition();
  return {
    ...sides[0]!,
    end: sides.find(({ end }) => end !== 'ended')?.end ?? 'ended',
    trace: shared.trace,
    runs: sides.flatMap(({ runs }) => runs),
    isMadeUp: sides.some(({ isMadeUp }) => isMadeUp),
    sides,
    position: visit && nameOfPosition(positionOf(worlds, shared, visit.reader)),
  };
}

/** Plays the schedule that takes these turns, as far as they come up, and the usual course everywhere else. */
export async function play(subject: Subject, turns: string[], findsSites = false, visit?: Visit): Promise<Played> {
  const { runs = 1, fakes: makeFakes } = subject.options;
  const fakes = await makeFakes?.();
  if (makeFakes) checkFakes(fakes!);
  const choices = new Choices(new Set(turns));
  const shared = new Shared(fakes);
  const worldOf = (side?: Side) => new World(subject, shared, new RunChoices(choices, side?.number), findsSites, side);
  if (runs === 1) return playWorld(worldOf(), choices);
  const worlds = Array.from({ length: runs }, (_, index) => worldOf(new Side(index + 1)));
  return playTogether(worlds, shared, choices, visit);
}
