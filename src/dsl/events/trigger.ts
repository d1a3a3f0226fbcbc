import { Failure } from '../../core/failure.ts';
import { identityOf } from '../../core/inbox.ts';
import { stringifyJson } from '../../core/json-text.ts';
import type { Json } from '../../core/json.ts';
import { keyOf } from '../../core/keys.ts';
import { PAYLOAD_LIMIT, toPayload } from '../../core/payload.ts';
import type { EventRoute } from '../../core/route.ts';
import type { CoreRun } from '../../core/run.ts';
import type { RunEvent, RunInfo } from '../../core/state.ts';
import type { Settings } from '../definition.ts';
import { Activation, type Context } from '../interpret/activation.ts';
import { hashOf } from './selector.ts';
import { type Progress, type Read, readEvent, type Strategy } from './strategy.ts';

/** How long an event waits to start a run: for a worker that has the workflow, and for the events that go with it. */
export const TRIGGERS_KEPT_FOR = 30 * 24 * 3_600_000;

/** The gatherings of one group are stored together, so they share a limit. */
const MOST_CHARACTERS = PAYLOAD_LIMIT / 2;

/** A run is told the last of the events that started it, so that no `listen` takes them as early ones. */
const MOST_IDENTITIES = 100;

/** Events that will start a run once the rest have come. */
export type PartialMatch = { at: number; progress: Progress; items: Json[]; identities?: string[] };

export type TriggeredStart = { id: string; input: Json; trigger?: RunInfo['trigger'] };

export interface TriggerOutcome {
  /** The group as it is now. */
  partialMatches: PartialMatch[];
  /** The same event gives the same id, so that two processes start one run. */
  start?: TriggeredStart;
  /** Why events were dropped. It quotes none of them. */
  dropReason?: string;
}

/** `schedule.on`. Hosts store each group's gatherings, and hand it the events in order. */
export class Trigger {
  readonly routes: EventRoute[];
  /** The correlations that all the filters have. Events that differ in these never meet. */
  private readonly shared: string[];

  constructor(
    private readonly strategy: Strategy,
    private readonly read: Read,
    private readonly settings: Settings,
  ) {
    const { filters } = strategy;
    this.shared = (filters[0]?.names ?? []).filter((name) => filters.every(({ names }) => names.includes(name)));
    const task = this.onlooker(0);
    this.routes = strategy.routes(strategy.begin(task), task);
  }

  /** Undefined if the event fits no filter, and null if a filter fails on it. */
  groupOf(event: RunEvent, at: number): string | undefined | null {
    const task = this.onlooker(at);
    try {
      const match = this.strategy.match(event, this.strategy.begin(task), task);
      return match && hashOf(this.shared.map((name) => match.correlated[name]!));
    } catch (error) {
      if (error instanceof Failure) return null;
      throw error;
    }
  }

  /** Adds the event to the oldest gathering that wants it, or begins one. */
  add(workflow: string, before: readonly PartialMatch[], event: RunEvent, at: number): TriggerOutcome {
    const gatherings = before.filter((gathering) => gathering.at > at - TRIGGERS_KEPT_FOR);
    try {
      const complete = this.gather(gatherings, event, at);
      if (complete) {
        const input = toPayload(complete.items, 'the list of events');
        const trigger = { events: complete.identities, at };
        return { partialMatches: gatherings, start: { id: `${workflow}-${keyOf(identityOf(event))}`, input, trigger } };
      }
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return {
        partialMatches: gatherings,
        dropReason: error.status === 413 ? 'they are too large for an input' : 'an expression failed',
      };
    }
    const count = gatherings.length;
    while (stringifyJson(gatherings).length > MOST_CHARACTERS) gatherings.shift();
    return {
      partialMatches: gatherings,
      dropReason: gatherings.length < count ? 'too many are waiting for others' : undefined,
    };
  }

  /** Gives the events of a gathering that is complete. */
  private gather(gatherings: PartialMatch[], event: RunEvent, at: number): Required<PartialMatch> | undefined {
    const { strategy } = this;
    const task = this.onlooker(at);
    const empty: PartialMatch = { at, progress: strategy.begin(task), items: [] };
    for (const [index, earlier] of [...gatherings, empty].entries()) {
      const match = strategy.match(event, earlier.progress, task);
      if (!match) continue;
      const progress = { ...earlier.progress, wanted: [...earlier.progress.wanted] };
      const isItem = strategy.accept(progress, match);
      const items = isItem ? [...earlier.items, readEvent(event, this.read)] : earlier.items;
      // An event of `until` that has nothing to end.
      if (items.length === 0) return undefined;
      const isComplete = strategy.isOver(progress) || strategy.condition?.(items, task);
      const identities = [...(earlier.identities ?? []), identityOf(event)].slice(-MOST_IDENTITIES);
      const gathering = { at, progress, items, identities };
      gatherings.splice(index, 1, ...(isComplete ? [] : [gathering]));
      return isComplete ? gathering : undefined;
    }
    return undefined;
  }

  /** There is no run yet. The expressions were checked to need nothing of one but the time. */
  private onlooker(at: number): Activation {
    const run = { host: { now: () => at } } as CoreRun;
    const context: Context = { run, origin: run, settings: { ...this.settings, secrets: [] }, variables: {} };
    const task = { name: '', pointer: '/schedule/on', definition: null };
    return new Activation(task, context, '', null, { startedAt: at });
  }
}
