import { stringifyJson } from '../../../core/json-text.ts';
import { keyOf } from '../../../core/keys.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo } from '../../../core/state.ts';
import {
  ANY_WORKFLOW,
  CRASH_REMEMBERED_FOR,
  type CrashCount,
  type CrashMark,
  OWNER_DIED,
} from '../../../store/rows.ts';
import type { CrashMarker, Store } from '../../../store/store.ts';
import type { HostSetup } from '../../backend.ts';
import { CrashLoop } from '../../journal/bugs.ts';
import type { Input } from '../../journal/entries.ts';
import { settled } from '../containment/settled.ts';
import type { Committer } from '../storage/committer.ts';
import { fingerprintOf } from './fingerprint.ts';
import { MarkedRounds } from './marked-rounds.ts';

/** One ordinary kill can land in any run's code. This many in a row, at the same place, are the fault of that code. */
const CRASHES_BEFORE_BLOCKED = 3;
/** A run's first reaction is also the first part of its replay, so the two are one place. */
const FROM_THE_START = 'start';

const placeOf = (input: Input | undefined) =>
  !input || input.t === 'begin' ? FROM_THE_START : 'id' in input ? input.id : input.message.kind;

const namesOf = ({ id, workflow, input }: RunInfo, withInput: boolean) =>
  (withInput ? [{ id }, { input }] : [{ id }]).map((name) => keyOf(stringifyJson([workflow, name])));

/**
 * Finds the run whose code hangs or kills the process, and keeps that code from running again.
 *
 * The owner's marker is set while workflow code runs, so whoever finds the owner dead knows whether it died there. A
 * crash counts against a run only if the marker named that run alone.
 *
 * A marker in a file is cheap, and always in use. Runs normally react together, and it names none. After a death inside
 * workflow code they react one at a time. A marker in the database is used only after an owner has died, and only for
 * work that may be a repeat of what that owner was doing. It names the runs that react together. If the process dies
 * then, they become suspects, and react one at a time.
 */
export class CrashGuard {
  readonly rounds: MarkedRounds;
  private isOneAtATime = false;
  private hasCrashLoops = false;
  /** When an owner was last found dead. It is known only where owners hold leases. */
  private lastDeathAt = -Infinity;
  private counts = new Map<string, CrashCount>();
  private lastReaction: Promise<unknown> = Promise.resolve();
  private reacting = 0;

  constructor(
    private readonly store: Store,
    private readonly committer: Committer,
    private readonly workflows: HostSetup['workflows'],
  ) {
    this.rounds = new MarkedRounds(store);
  }

  get hasCounts(): boolean {
    return this.counts.size > 0;
  }

  /** Whether the marker in the database is in use, because an owner has died lately. */
  get usesRounds(): boolean {
    return this.lastDeathAt > -Infinity && this.ownerDiedSince(this.recently);
  }

  /** Whether the run's next reaction will be the only workflow code that is running. */
  reactsAlone(info: RunInfo): boolean {
    return this.store.hasLeases ? this.usesRounds && this.isSuspect(this.subjectsOf(info, false)) : this.isSerial;
  }

  /** Whether the reaction must wait for a round. A run that began after the last death can only repeat its start. */
  waitsForRound(info: RunInfo, input: Input): boolean {
    return this.usesRounds && (placeOf(input) === FROM_THE_START || this.ownerDiedSince(info.startedAt));
  }

  /** Reads the counts again, since any process may have found a dead owner. */
  async refresh(): Promise<void> {
    const counts = await this.store.crashCounts();
    const deaths = counts.filter(({ subject }) => subject.startsWith(OWNER_DIED));
    this.counts = new Map(counts.map((count) => [count.subject, count]));
    this.isOneAtATime = this.workflowCrashedSince(this.recently);
    this.hasCrashLoops = counts.some(
      ({ subject, times }) => subject !== ANY_WORKFLOW && times >= CRASHES_BEFORE_BLOCKED,
    );
    this.lastDeathAt = Math.max(...deaths.map(({ at }) => at));
  }

  ownerDiedSince(time: number): boolean {
    return this.lastDeathAt >= time;
  }

  workflowCrashedSince(time: number): boolean {
    return (this.counts.get(ANY_WORKFLOW)?.at ?? -Infinity) >= time;
  }

  watchReplay<Result>(info: RunInfo, work: () => Promise<Result>): Promise<Result> {
    return this.usesRounds ? this.watchInRound(info, undefined, work) : this.watchNow(info, undefined, work);
  }

  /** Like `watchNow`, under the marker in the database. Turns of the event loop pass before the code runs. */
  watchInRound<Result>(info: RunInfo, input: Input | undefined, work: () => Promise<Result>): Promise<Result> {
    const { mark, gotThrough } = this.markOf(info, input);
    return this.rounds.run({ id: info.id, mark, isSuspect: this.isSuspect(mark.subjects), work, gotThrough });
  }

  /** Runs a run's code: its reaction to `input`, or else its replay. Call it from a promise's continuation. */
  watchNow<Result>(info: RunInfo, input: Input | undefined, work: () => Promise<Result>): Promise<Result> {
    const marker = this.store.session?.marker;
    if (!marker) return work();
    if (this.isSerial) return this.runAlone(marker, info, input, work);
    if (this.reacting++ === 0) marker.set();
    const working = work();
    working.then(this.reacted, this.reacted);
    return working;
  }

  /** The program itself or, if it keeps killing processes, one that blocks the run in its place. */
  safeProgram(info: RunInfo, program: Program): Program {
    if (!this.hasCrashLoops) return program;
    const times = Math.max(...this.subjectsOf(info).map((subject) => this.counts.get(subject)?.times ?? 0));
    if (times < CRASHES_BEFORE_BLOCKED) return program;
    return { ...program, main: (run) => run.host.bug(new CrashLoop(info.workflow, times)) };
  }

  /** Lets the run's code be tried again, in any version, since this process may have none. */
  forgive(info: RunInfo): Promise<void> {
    return this.committer.apply({ kind: 'forget-crashes', prefixes: namesOf(info, true) });
  }

  private get recently(): number {
    return Date.now() + this.store.clockSkew - CRASH_REMEMBERED_FOR;
  }

  private get isSerial(): boolean {
    return this.isOneAtATime && this.workflowCrashedSince(this.recently);
  }

  /** A run that has had all its crashes is no suspect, since its code is not run. */
  private isSuspect(subjects: string[]): boolean {
    const times = subjects.flatMap((subject) => this.counts.get(subject)?.times ?? []);
    return times.length > 0 && Math.max(...times) < CRASHES_BEFORE_BLOCKED;
  }

  private readonly reacted = (): void => {
    if (--this.reacting === 0) this.store.session?.marker?.clear();
  };

  /**
   * Crashes count for one version of the code, so a deploy starts afresh. They count by the run's id, and in its first
   * reaction by its input too: that run was never stored, and the application may start it again under another id.
   */
  private subjectsOf(info: RunInfo, withInput = true): string[] {
    const loaded = this.workflows.get(info.workflow);
    const code = info.definition ?? (loaded && fingerprintOf(loaded));
    return namesOf(info, withInput).map((name) => `${name} ${code}`);
  }

  /** The mark for a piece of a run's code, and what to call once that code has got through. */
  private markOf(info: RunInfo, input: Input | undefined): { mark: CrashMark; gotThrough: () => Promise<unknown> } {
    const place = placeOf(input);
    const subjects = this.subjectsOf(info, place === FROM_THE_START);
    return {
      mark: { subjects: input ? subjects : subjects.slice(0, 1), place },
      gotThrough: () => Promise.all(subjects.map((subject) => this.forget(subject, place))),
    };
  }

  /** It never waits for the event loop, so a reaction is still in one commit with what led to it. */
  private runAlone<Result>(
    marker: CrashMarker,
    info: RunInfo,
    input: Input | undefined,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const { mark, gotThrough } = this.markOf(info, input);
    const react = async () => {
      // Steps and the application first do what they can, so that a crash of theirs is not held against this run.
      await settled();
      await settled();
      marker.set(mark);
      const result = await work().finally(() => marker.clear());
      void gotThrough();
      return result;
    };
    const reaction = this.lastReaction.then(react);
    this.lastReaction = reaction.catch(() => {});
    return reaction;
  }

  private async forget(subject: string, place: string): Promise<void> {
    const count = this.counts.get(subject);
    if (count?.place !== place || count.times >= CRASHES_BEFORE_BLOCKED) return;
    this.counts.delete(subject);
    // If this write fails, the count is read again and cleared by a later reaction.
    await this.committer.apply({ kind: 'forget-crashes', prefixes: [subject] }).catch(() => {});
  }
}
