import { EngineError } from '../../core/engine-error.ts';
import { suggestion } from '../../core/suggest.ts';
import type { WorkflowSource } from '../../engine/load.ts';
import { warnTo } from '../../engine/open.ts';
import { openSteps } from '../../steps/factory.ts';
import { calibrate } from './calibrate.ts';
import { type Candidate, isIgnored, nameOf } from './judge/candidate.ts';
import { judgeCompletion } from './judge/completion.ts';
import type { Evidence } from './judge/evidence.ts';
import { judgeHandlers } from './judge/handlers.ts';
import { type Counterexample, Judge } from './judge/judge.ts';
import { checkOptions, type ExploreOptions } from './options.ts';
import { countOf, readToken, tokenOf } from './play/choices.ts';
import { play } from './play/play.ts';
import type { Played } from './play/trace.ts';
import { readSubject, shownPath, type Subject } from './read/subject.ts';
import { type ExploreFinding, type ExploreGap, type ExploreReport, type Location, RULES } from './report.ts';
import { Search } from './search.ts';
import { storyOf } from './story.ts';
import { omissionsOf, summaryOf } from './summary.ts';

function locate({ outline, task, spot = { task }, site }: Candidate, played?: Played): Location {
  const call = played?.trace.findLast(
    (one) =>
      one.kind === 'note' &&
      one.site &&
      one.outline === outline &&
      one.note.kind === 'task' &&
      one.note.task === spot.task,
  );
  const [, file, line] = /^(.+):(\d+):\d+$/.exec(site ?? (call?.kind === 'note' ? call.site! : '')) ?? [];
  const inStack = file === undefined ? undefined : { file: shownPath(file), line: Number(line) };
  // A stack trace has the line numbers of the compiled code, so the source text is preferred.
  const inText = site === undefined ? outline.locate(spot, inStack?.line) : {};
  return inText.line === undefined ? (inStack ?? inText) : inText;
}

const describeSchedule = ({ catalogue }: Subject, played: Played) =>
  storyOf(played, catalogue.cases.filter(({ variation }) => !variation).length > 1);

/** Turns counterexamples into findings. Each schedule is played again to get its story and line numbers. */
async function present(
  subject: Subject,
  counterexamples: (Pick<Counterexample, 'candidate'> & Partial<Counterexample>)[],
) {
  const { ignore = [] } = subject.options;
  const report = { findings: [] as ExploreFinding[], gaps: [] as ExploreGap[], ignored: 0 };
  for (const { candidate, turns } of counterexamples) {
    const { rule, outline, task, message, fix } = candidate;
    if (isIgnored(candidate, ignore)) {
      report.ignored++;
      continue;
    }
    const token = turns && tokenOf(turns);
    const played = token === undefined ? undefined : await play(subject, readToken(token), true);
    const location = locate(candidate, played);
    const schedule = {
      faults: countOf(turns ?? [], 'fault'),
      story: played ? describeSchedule(subject, played) : [],
      token,
    };
    if (rule === 'gap') report.gaps.push({ message, ...location, token });
    else report.findings.push({ rule, workflow: outline.workflow.name, task, ...location, message, fix, ...schedule });
  }
  return report;
}

/** Refuses a misspelt entry of `ignore`. It takes a search to know the tasks, since code may compute their names. */
function checkIgnores(
  { options, outlines, steps }: Subject,
  { reached }: Evidence,
  found: { candidate: Candidate }[],
): void {
  const written = [...outlines.values()].flatMap(({ tasks }) => tasks);
  const tasks = [...written, ...reached.tasks, ...steps.names, ...found.map((one) => one.candidate.task)];
  const names = ['/', ...tasks].flatMap((task) => [task, nameOf(task)]);
  const known = [...RULES, ...names, ...RULES.flatMap((rule) => names.map((name) => `${rule}:${name}`))];
  const entry = options.ignore?.find((one) => !known.includes(one));
  if (entry !== undefined)
    throw new EngineError(
      'invalid',
      `there is no rule or task ${JSON.stringify(entry)} to ignore${suggestion(entry, known)}`,
    );
}

async function search(subject: Subject): Promise<ExploreReport> {
  const searching = new Search(subject);
  const bound = await searching.run();
  const { judge, schedules } = searching;
  const { evidence } = judge;
  const handlers = judgeHandlers(evidence, bound.stopped ? 0 : bound.faults).map((candidate) => ({ candidate }));
  const found = [...judge.confirmed(), ...handlers];
  checkIgnores(subject, evidence, found);
  const { ignore = [] } = subject.options;
  // Another finding fails the search already, and is most often the cause.
  const passes = found.every(({ candidate }) => candidate.rule === 'gap' || isIgnored(candidate, ignore));
  // An input that the schema refuses starts no run, however well the workflow's code does on it.
  const isIdle = subject.catalogue.misfit !== undefined || (passes && !evidence.hasCompleted);
  const idle = isIdle ? judgeCompletion(subject, await play(subject, [])) : [];
  const { findings, gaps, ignored } = await present(subject, [
    ...found,
    ...idle.map((candidate) => ({ candidate, turns: subject.catalogue.misfit === undefined ? [] : undefined })),
  ]);
  const unreached = [...evidence.outlines].flatMap((outline) =>
    outline.tasks
      .filter((task) => evidence.reached.get(outline, task) === undefined)
      .map((task) => ({ workflow: outline.workflow.name, task, ...outline.locate({ task }) })),
  );
  gaps.push(...omissionsOf(subject, evidence).map((message) => ({ message })));
  const summary = summaryOf(subject, evidence, bound, schedules);
  return { workflow: subject.root.workflow.name, schedules, findings, bound, unreached, gaps, ignored, summary };
}

async function replay(subject: Subject, token: string): Promise<ExploreReport> {
  const ids = readToken(token);
  const played = await play(subject, ids);
  const missed = ids.filter((id) => !played.choices.taken.some((turn) => turn.id === id));
  if (missed.length > 0)
    throw new EngineError(
      'invalid',
      `the token does not fit: with this workflow and set-up, ${missed.join(', ')} never comes up`,
    );
  const judge = new Judge(subject.options.ignore);
  const found = await judge.check(played);
  // Some candidates are confirmed only by how the undos behave in other schedules, so those need a search too.
  const needsSupport = found.some(({ isConfirmed }) => isConfirmed);
  const support = needsSupport ? new Search({ ...subject, options: { ...subject.options, random: 0 } }) : undefined;
  await support?.run();
  const shown = await present(subject, judge.confirmed(support?.judge.evidence));
  const summary = [`Played the schedule ${tokenOf(played.choices.taken)}, and no other.`];
  const story = describeSchedule(subject, played);
  return { workflow: subject.root.workflow.name, schedules: 1, ...shown, story, unreached: [], summary };
}

/**
 * Searches a workflow's failure paths under virtual time. It calls no step and no service unless told to.
 *
 * ```ts
 * const { findings } = await explore('checkout.yaml');
 * assert.deepEqual(findings, []);
 * ```
 */
export async function explore(workflow: WorkflowSource, options: ExploreOptions = {}): Promise<ExploreReport> {
  checkOptions(options);
  const { steps, close } = await openSteps(options.steps, warnTo());
  try {
    const subject = await readSubject(workflow, { ...options, steps });
    // A replay must call a real service for its own schedule only.
    if (!options.call?.length) await calibrate(subject);
    return await (options.replay === undefined ? search(subject) : replay(subject, options.replay));
  } finally {
    await close();
  }
}
