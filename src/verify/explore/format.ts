import { counted } from '../counted.ts';
import type { ExploreFinding, ExploreReport, Location } from './report.ts';
import { nameOf } from './judge/candidate.ts';

const prefixOf = ({ file, line }: Location) => (file === undefined ? '' : `${file}:${line}: `);
const numbered = (story: string[]) => story.map((line, index) => `${String(index + 1).padStart(4)}. ${line}`);

function findingLines(
  finding: ExploreFinding,
  above: ExploreFinding | undefined,
  replayWith: (token: string) => string,
): string[] {
  const { rule, message, story, fix, token } = finding;
  const isTold = story.length > 0 && token === above?.token;
  return [
    `${prefixOf(finding)}${rule}: ${message}`,
    ...(isTold ? ['  The story is the same as above.'] : numbered(story)),
    `  Fix: ${fix}`,
    ...(token === undefined ? [] : [`  Replay: ${replayWith(token)}`]),
    '',
  ];
}

/** A report as lines of text. `replayWith` gives the command that replays a token. */
export function linesOf(report: ExploreReport, replayWith = (token: string) => token): string[] {
  const { workflow, findings, story, unreached, gaps, ignored, summary } = report;
  const omitted = [
    ...unreached.map((task) => `${prefixOf(task)}no schedule reached ${nameOf(task.task)}`),
    ...gaps.map(
      (gap) => `${prefixOf(gap)}${gap.message}${gap.token === undefined || story ? '' : ` (replay ${gap.token})`}`,
    ),
  ];
  const total = findings.length === 0 ? 'no findings' : counted(findings.length, 'finding');
  return [
    ...(story && findings.length === 0 ? [...numbered(story), ''] : []),
    ...findings.flatMap((finding, index) => findingLines(finding, findings[index - 1], replayWith)),
    ...(omitted.length > 0 ? ['Not covered:', ...omitted.map((line) => `  ${line}`), ''] : []),
    `${workflow}: ${total}${omitted.length > 0 ? ' in what was covered' : ''}${ignored > 0 ? `, and ${ignored} ignored` : ''}.`,
    ...summary,
  ];
}

/** The report as `unwind explore` prints it, for the message of a failed test. */
export const formatExploration = (report: ExploreReport): string => linesOf(report).join('\n');
