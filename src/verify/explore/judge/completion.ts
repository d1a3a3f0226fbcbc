import type { Played } from '../play/trace.ts';
import type { Subject } from '../read/subject.ts';
import { type Candidate, describeError } from './candidate.ts';
import { judgeMistakes } from './mistakes.ts';

function reasonOf({ catalogue }: Subject, usual: Played): string {
  const { ending, state } = usual.runs[0]!;
  const [mistake] = judgeMistakes(usual);
  if (catalogue.misfit) return `no input could be made up that the schema takes (${catalogue.misfit})`;
  if (mistake) return mistake.message.replace(/: give an input and samples$/, '');
  const error = ending && 'error' in ending ? ending.error : (state.failing ?? state.incidents[0])?.error;
  return `even with no fault it ${error ? `fails (${describeError(error)})` : 'waits for an operator'}`;
}

/**
 * A search in which no schedule completes the run has not seen the workflow do its work, so it must not pass. `usual` is
 * the schedule with no fault. A workflow that goes on or waits for ever is judged by `never-ends`.
 */
export function judgeCompletion(subject: Subject, usual: Played): Candidate[] {
  if (usual.end === 'cut' || usual.end === 'stalled') return [];
  return [
    {
      rule: 'never-completes',
      outline: subject.root,
      task: '/',
      message: `no schedule completed the run: ${reasonOf(subject, usual)}`,
      fix: usual.isMadeUp
        ? 'Give the workflow a schema for its input, or give the search an `input` and `samples` on which it does its work.'
        : 'Give the search an `input`, `samples` and `fakes` on which the workflow does its work.',
    },
  ];
}
