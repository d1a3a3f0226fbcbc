import { positionOfIncident } from '../../../core/incidents.ts';
import { stringifyJson } from '../../../core/json-text.ts';
import type { Note } from '../../../core/notes.ts';
import type { Incident } from '../../../core/state.ts';
import type { Entry } from '../../journal/entries.ts';
import { brief, sizeOf } from '../wire/payloads.ts';

/** Characters of JSON between one flush and the next. Beyond this, notes are dropped unless they are in ALWAYS_KEPT. */
const MOST_CHARACTERS = 16_000;
export const ERROR_BYTES = 1024;

/**
 * These notes are written to the memo if no activity carries them. Adding a kind would add commands to running workflows'
 * histories. `log` is not among them, since a deploy may add or remove log lines at any time.
 */
const FORCES_A_FLUSH = new Set<Note['kind']>([
  'task',
  'emit',
  'retry',
  'caught',
  'undoing',
  'undone',
  'undo-skipped',
  'final',
  'cancel-refused',
  'not-applied',
]);

const ALWAYS_KEPT = new Set<Note['kind']>(['committed', 'not-applied']);

function briefNote(note: Note): Note | undefined {
  switch (note.kind) {
    case 'answer':
    case 'key':
    case 'locks-released':
    case 'rekeyed':
    case 'undoable':
    case 'listening':
    case 'listened':
    case 'task-ended':
    case 'reply':
      return undefined;
    case 'retry':
    case 'caught':
      return { ...note, error: brief(note.error, ERROR_BYTES) };
    case 'emit':
      return { ...note, event: { id: note.event.id, source: note.event.source, type: note.event.type } };
    case 'log': {
      const data = sizeOf(note.data ?? null) > ERROR_BYTES ? '(too large to keep)' : note.data;
      return { ...note, message: note.message.slice(0, ERROR_BYTES), data };
    }
    case 'incident': {
      const { id, kind, task, at, holds, error } = note.incident;
      const position = positionOfIncident(note.incident);
      const incident: object = { id, kind, task, at, holds, position, error: brief(error, ERROR_BYTES) };
      return { ...note, incident: incident as Incident };
    }
    default:
      return note;
  }
}

/** Journal entries that have no history event of their own. The next activity's envelope carries them, or else the memo. */
export class LogBuffer {
  private mustFlush = false;
  private entries: Entry[] = [];
  private characters = 0;
  private leftOut = 0;

  get needsFlush(): boolean {
    return this.mustFlush;
  }

  /** An upper bound of the entries' size in a payload. */
  get mostBytes(): number {
    return 3 * this.characters + ERROR_BYTES;
  }

  add(entry: Entry): void {
    const note = entry.t === 'note' ? briefNote(entry.note) : undefined;
    if (entry.t === 'note' && !note) return;
    this.mustFlush ||= !note || FORCES_A_FLUSH.has(note.kind);
    if (note && !ALWAYS_KEPT.has(note.kind) && this.characters > MOST_CHARACTERS) return void this.leftOut++;
    const kept = { at: Date.now(), ...entry, ...(note && { note }) } as Entry;
    this.characters += stringifyJson(kept).length;
    this.entries.push(kept);
  }

  take(): Entry[] | undefined {
    const { entries, leftOut } = this;
    const message = `${leftOut} more lines of the run's story were not kept`;
    if (leftOut > 0) entries.push({ t: 'note', note: { kind: 'log', level: 'debug', message } });
    this.entries = [];
    this.characters = this.leftOut = 0;
    this.mustFlush = false;
    return entries.length > 0 ? entries : undefined;
  }
}
