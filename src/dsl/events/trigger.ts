import { Failure } from '../../core/failure.ts';
import { identityOf } from '../../core/inbox.ts';
import { stringifyJson } from '../../core/json-text.ts';
import type { Json } from '../../core/json.ts';
import { keyOf } from '../../core/keys.ts';
import { PAYLOAD_LIMIT, toPayload } from '../../core/payload.ts';
import { type EventRoute, hashOf } from '../../core/route.ts';
import type { CoreRun } from '../../core/run.ts';
import type { RunEvent, RunInfo } from '../../core/state.ts';
import type { Settings } from '../definition.ts';
import { Activation, type Context } from '../interpret/activation.ts';
import { type ListenProgress, type Read, readEvent, type Strategy } from './strategy.ts';

/** How long an event waits to start a run: for a worker that has the workflow, and for the events that go with it. */
export const TRIGGERS_KEPT_FOR = 30 * 24 * 3_600_000;

/** The partial matches of one correlation group are stored together, so they share a size limit. */
const MOST_CHARACTERS = PAYLOAD_LIMIT / 2;

/** How many of the events that started a run are listed in it, so that its `listen` tasks do not take them again. */
const MOST_IDENTITIES = 100;

/** Events that will start a run once the rest have come. */
export type PartialMatch = { at: number; progress: ListenProgress; items: Json[]; identities?: string[] };

export type TriggeredStart = { id: string; input: Json; trigger?: RunInfo['trigger'] };

export interface TriggerOutcome {
  /** The group's partial matches after the event. */
  partialMatches: PartialMatch[];
  /** The same event gives the same id, so that two processes start one run. */
  start?: TriggeredStart;
  /** Why events were dropped. It quotes none of them. */
  dropReason?: string;
}

/** `schedule.on`. Hosts store the partial matches of each correlation group, and pass events to `add` in order. */
export class Trigger {
  readonly routes: EventRoute[];
  /** The correlations that every filter has. Events that differ in these belong to different groups. */
  private readonly shared: string[];

  constructor(
    private readonly strategy: Strategy,
    private readonly read: Read,
    private readonly settings: Settings,
  ) {
    const { filters } = strategy;
    this.shared = (filters[0]?.names ?? []).filter((name) => filters.every(({ names }) => names.includes(name)));
    const task = this.activationAt(0);
    this.routes = strategy.routes(strategy.begin(task), task);
  }

  /** The event's correlation group. Undefined if it matches no filter, and null if a filter throws on it. */
  groupOf(event: RunEvent, at: number): string | undefined | null {
    const task = this.activationAt(at);
    try {
      const match = this.strategy.match(event, this.strategy.begin(task), task);
      return match && hashOf(this.shared.map((name) => match.correlated[name]!));
    } catch (error) {
      if (error instanceof Failure) return null;
      throw error;
    }
  }

  /** Adds the event to the oldest partial match that wants it, or starts a new one. */
  add(workflow: string, before: readonly PartialMatch[], event: RunEvent, at: number): TriggerOutcome {
    const partialMatches = before.filter((partial) => partial.at > at - TRIGGERS_KEPT_FOR);
    try {
      const complete = this.addToMatch(partialMatches, event, at);
      if (complete) {
        const input = toPayload(complete.items, 'the list of events');
        const trigger = { events: complete.identities, at };
        return { partialMatches, start: { id: `${workflow}-${keyOf(identityOf(event))}`, input, trigger } };
      }
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return {
        partialMatches,
        dropReason: error.status === 413 ? 'they are too large for an input' : 'an expression failed',
      };
    }
    const count = partialMatches.length;
    while (stringifyJson(partialMatches).length > MOST_CHARACTERS) partialMatches.shift();
    return {
      partialMatches,
      dropReason: partialMatches.length < count ? 'too many are waiting for others' : undefined,
    };
  }

  /** Adds the event to `partialMatches`. If that completes a match, it removes and returns the match. */
  private addToMatch(partialMatches: PartialMatch[], event: RunEvent, at: number): Required<PartialMatch> | undefined {
    const { strategy } = this;
    const task = this.activationAt(at);
    const empty: PartialMatch = { at, progress: strategy.begin(task), items: [] };
    for (const [index, earlier] of [...partialMatches, empty].entries()) {
      const match = strategy.match(event, earlier.progress, task);
      if (!match) continue;
      const progress = { ...earlier.progress, wanted: [...earlier.progress.wanted] };
      const isItem = strategy.accept(progress, match);
      const items = isItem ? [...earlier.items, readEvent(event, this.read)] : earlier.items;
      // The event matched `until` before any other event had arrived.
      if (items.length === 0) return undefined;
      const isComplete = strategy.isOver(progress) || strategy.condition?.(items, task);
      const identities = [...(earlier.identities ?? []), identityOf(event)].slice(-MOST_IDENTITIES);
      const partial = { at, progress, items, identities };
      partialMatches.splice(index, 1, ...(isComplete ? [] : [partial]));
      return isComplete ? partial : undefined;
    }
    return undefined;
  }

  /**
   * An activation for evaluating filters before there is a run. The compiler has checked that they read only the time.
   */
  private activationAt(at: number): Activation {
    const run = { host: { now: () => at } } as CoreRun;
    const context: Context = { run, origin: run, settings: { ...this.settings, secrets: [] }, variables: {} };
    const task = { name: '', pointer: '/schedule/on', definition: null };
    return new Activation(task, context, '', null, { startedAt: at });
  }
}
