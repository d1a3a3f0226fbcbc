import type { Message } from './notes.ts';

/** Why an accepted command had no effect when the run read it. */
export const NOT_APPLIED_BECAUSE = {
  ended: 'the run ended first',
  undoing: 'the run had already failed',
  unread: 'the run ended without listening for it',
  gone: 'that had already ended or been settled',
  busy: 'another command was already at work on it',
  overtaken: 'the attempt in flight succeeded, and counts instead',
  interrupted: 'it stopped an attempt in flight, which may have had its effect since: ask the provider again',
} as const;

export interface NotApplied {
  kind: 'not-applied';
  /** The kind of the command. */
  name: Message['kind'] | 'suspend' | 'resume';
  /** The target of a repair, or an event's type. */
  target?: string;
  why: keyof typeof NOT_APPLIED_BECAUSE;
}

type Unapplied = { kind: NotApplied['name']; target?: string; event?: { type: string } };

export const notApplied = ({ kind, target, event }: Unapplied, why: NotApplied['why']): NotApplied => ({
  kind: 'not-applied',
  name: kind,
  target: event?.type ?? target,
  why,
});
