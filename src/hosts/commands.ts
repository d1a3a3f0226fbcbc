import type { Message } from '../core/notes.ts';

/** What an operator or a client sends a run. `note` goes into its history. */
export type Command = (Message | { kind: 'suspend' } | { kind: 'resume' }) & { note?: string };
