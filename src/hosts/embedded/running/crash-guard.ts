import { stringifyJson } from '../../../core/json-text.ts';
import { keyOf } from '../../../core/keys.ts';
import type { Program } from '../../../core/run.ts';
import type { RunInfo } from '../../../core/state.ts';
import { ANY_WORKFLOW, type CrashCount } from '../../../store/rows.ts';
import type { CrashMarker, Store } from '../../../store/store.ts';
import type { HostSetup } from '../../backend.ts';
import { CrashLoop } from '../../journal/bugs.ts';
import type { Input } from '../../journal/entries.ts';
import { settled } from '../containment/settled.ts';
import type { Committer } from '../storage/committer.ts';
import { fingerprintOf } from './fingerprint.ts';

/** One ordinary kill can land in any run's code. This many in a row, at the same place, are the fault of that code. */
const CRASHES_BEFORE_BLOCKED = 3;
/** For this long after a process has died inside workflow code, runs react one at a time. */
const ONE_AT_A_TIME_FOR = 3_600_000;
/** A run's first reaction is also the first part of its replay, so the two are one place. */
const FROM_THE_START = 'start';

const placeOf = (input: Input | undefined) =>
  !input || input.t === 'begin' ? FROM_THE_START : 'id' in input ? input.id : input.message.kind;

const namesOf = ({ id, workflow, input }: RunInfo, withInput: boolean) =>
  (withInput ? [{ id }, { input }] : [{ id }]).map((name) => keyOf(stringifyJson([workflow, name])));

/**
 * Finds the run whose code hangs or kills the process, and keeps that code from running again.
 *
 * The owner's marker is set while workflow code runs, so whoever finds the owner dead knows whether it died there. Runs
 * normally react together, and the marker names none. After such a death they react one at a time, and it names each.
 */
export class CrashGuard {
  private isOneAtATime = false;
  private counts = new Map<string, CrashCount>();
  private lastReaction: Promise<unknown> = Promise.resolve();
  private reacting = 0;

  constructor(
    private readonly store: Store,
    private readonly committer: Committer,
    private readonly workflows: HostSetup['workflows'],
  ) {}

  /** Whether runs react one at a time, because a process has died inside workflow code lately. */
  get isSerial(): boolean {
    return this.isOneAtATime && this.workflowCrashedSince(Date.now() - ONE_AT_A_TIME_FOR);
  }

  /** Reads the counts again, since any process may have found a dead owner. */
  async refresh(): Promise<void> {
    this.counts = new Map((await this.store.crashCounts()).map((count) => [count.subject, count]));
    this.isOneAtATime = this.workflowCrashedSince(Date.now() - ONE_AT_A_TIME_FOR);
  }

  workflowCrashedSince(time: number): boolean {
    return (this.counts.get(ANY_WORKFLOW)?.at ?? -Infinity) >= time;
  }

  /** Runs a run's code: its reaction to `input`, or else its replay. Call it from a promise's continuation. */
  watch<Result>(info: RunInfo, input: Input | undefined, work: () => Promise<Result>): Promise<Result> {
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
    if (this.counts.size <= 1) return program;
    const times = Math.max(...this.subjectsOf(info).map((subject) => this.counts.get(subject)?.times ?? 0));
    if (times < CRASHES_BEFORE_BLOCKED) return program;
    return { ...program, main: (run) => run.host.bug(new CrashLoop(info.workflow, times)) };
  }

  /** Lets the run's code be tried again, in any version, since this process may have none. */
  forgive(info: RunInfo): Promise<void> {
    return this.committer.apply({ kind: 'forget-crashes', prefixes: namesOf(info, true) });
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

  /** It never waits for the event loop, so a reaction is still in one commit with what led to it. */
  private runAlone<Result>(
    marker: CrashMarker,
    info: RunInfo,
    input: Input | undefined,
    work: () => Promise<Result>,
  ): Promise<Result> {
    const place = placeOf(input);
    const subjects = this.subjectsOf(info, place === FROM_THE_START);
    const react = async () => {
      // Steps and the application first do what they can, so that a crash of theirs is not held against this run.
      await settled();
      await settled();
      marker.set({ subjects: input ? subjects : subjects.slice(0, 1), place });
      const result = await work().finally(() => marker.clear());
      for (const subject of subjects) this.gotThrough(subject, place);
      return result;
    };
    const reaction = this.lastReaction.then(react);
    this.lastReaction = reaction.catch(() => {});
    return reaction;
  }

  private gotThrough(subject: string, place: string): void {
    const count = this.counts.get(subject);
    if (count?.place !== place || count.times >= CRASHES_BEFORE_BLOCKED) return;
    this.counts.delete(subject);
    // If this write fails, the count is read again and cleared by a later reaction.
    this.committer.apply({ kind: 'forget-crashes', prefixes: [subject] }).catch(() => {});
  }
}
