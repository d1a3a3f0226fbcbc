import { formatDuration } from '../../core/duration.ts';
import type { Note } from '../../core/notes.ts';
import { askedAbout } from '../../core/reconcile.ts';
import { describeError, nameOf } from './judge/candidate.ts';
import type { Of } from './play/trace.ts';

/** A question that goes as usual is told by its answer alone. */
export const isPlainQuestion = ({ request, fault, served }: Of<'attempt'>): boolean =>
  askedAbout(request.id) !== undefined && !fault && !served?.staleBy;

/** What became of an attempt, if that was its provider's doing. */
export function describeProvider({ fault, served }: Of<'attempt'>): string | undefined {
  if (served?.staleBy) return 'lags, and does not see the latest effects';
  if (served?.forgottenAfter !== undefined && served.changesState !== false && !served.error)
    return 'is repeated under a key that the provider has forgotten, and has its effect again';
  switch (fault?.kind) {
    case 'delayed':
      if (!served) return "gets no reply, while the request waits in the provider's queue";
      return served.error || served.changesState === false ? 'arrives at last, to no effect' : 'has its effect at last';
    case 'kept':
      return served ? 'has its effect, but fails with a 500 that the provider keeps' : 'gets the kept 500 again';
    case 'void':
      return 'has no effect, and gets a 500 that the provider keeps';
    case 'forgets':
      return `has its effect, but the process dies and is down for ${formatDuration(fault.period!)}`;
    default:
      return undefined;
  }
}

export function describeAnswer({ name, task, status, error, delay }: Extract<Note, { kind: 'reconcile' }>): string {
  const step = nameOf(task);
  if (status === 'happened') return `${name} says that ${step} happened`;
  if (status === 'not-happened') return `${name} says that ${step} did not happen`;
  if (status === 'not-yet') return `${name} does not find ${step} yet`;
  const unsure = `${name} cannot tell whether ${step} happened`;
  return delay === undefined ? `${unsure}, and an operator is called: ${describeError(error!)}` : unsure;
}
