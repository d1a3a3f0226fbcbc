import type { Played } from '../play/trace.ts';
import type { Subject } from '../read/subject.ts';
import { type Candidate, describeError } from './candidate.ts';
import { judgeMistakes } from './mistakes.ts';

function reasonOf(usual: Played): string {
  const { ending, state } = usual.runs[0]!;
  const [mistake] = judgeMistakes(usual);
  if (mistake) return mistake.message.replace(/: give an input and samples$/, '');
  const error = ending && 'error' in ending ? ending.error : (state.failing ?? state.incidents[0])?.error;
  return `even with no fault it ${error ? `fails (${describeError(error)})` : 'waits for an operator'}`;
}

/**
 * A search in which no schedule completes the run has not seen the workflow do its work, so it must not pass. `usual` is
 * the schedule with no fault. A workflow that goes on or waits for ever is judged by `never-ends`.
 */
export function judgeCompletion(subject: Subject, usual: Played): Candidate[] {
  const finding = { rule: 'never-completes', outline: subject.root, task: '/' } as const;
  const { misfit } = subject.catalogue;
  if (misfit !== undefined) {
    const message = `no run could start: no input could be made up that the schema takes (${misfit})`;
    return [
      { ...finding, message, fix: 'Give the search an `input` that fits. If there is none, correct the schema.' },
    ];
  }
  if (usual.end === 'cut' || usual.end === 'stalled') return [];
  return [
    {
      ...finding,
      message: `no schedule completed the run: ${reasonOf(usual)}`,
      fix: usual.isMadeUp
        ? `${subject.root.inputSchema ? 'Give' : 'Give the workflow a schema for its input, or give'} the search an \`input\` and \`samples\` on which the workflow does its work.`
        : 'Give the search an `input`, `samples` and `fakes` on which the workflow does its work.',
    },
  ];
}
