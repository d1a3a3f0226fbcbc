import type { CoreRun } from '../../../core/run.ts';
import { detached } from '../../../steps/detached.ts';
import { drawsOf } from '../../../workflow/draws.ts';
import { isWorkflowRejection, UNHANDLED_REJECTION } from '../../../workflow/rejections.ts';
import type { Platform } from '../../replay/execution.ts';
import { settled } from './settled.ts';
import { followersOf, keepFollowing, runAs, startFollowing, stopFollowing } from './promises.ts';

export interface Contained {
  readonly run: CoreRun;
  readonly hasBug: boolean;
  /** Blocks the run, whether or not it is reacting. */
  blame(error: unknown): void;
}

type Callback = (...given: unknown[]) => unknown;

const NOW = Promise.resolve();

/**
 * Keeps one execution of a TypeScript workflow apart from the process that it shares. Every promise of the workflow's gets
 * a handler, so Node never sees one as unhandled, and the application's policy for those needs no exception.
 */
export class Container {
  /** Whether its code is at work on an input or a query. At any other time, it has strayed. */
  isActive = false;
  private made: Promise<unknown>[] = [];
  private rejections: { promise: Promise<unknown>; reason: unknown }[] | undefined;
  private decisions: Map<string, boolean> | undefined;

  constructor(private readonly execution: Contained) {}

  get run(): CoreRun {
    return this.execution.run;
  }

  get draws(): ReturnType<typeof drawsOf> {
    return drawsOf(this.run);
  }

  /** Gets each promise that the workflow's code makes. */
  add(promise: Promise<unknown>): void {
    if (this.made.push(promise) === 1 && !this.isActive) runAs(undefined, () => this.followUntilSettled());
  }

  enter<Result>(work: () => Result): Result {
    return detached(() => runAs(this, work));
  }

  beginReaction(): void {
    this.isActive = true;
    startFollowing();
  }

  /** Call it when the code has nothing left to compute. By the time it resolves, an unhandled rejection has blocked the run. */
  endReaction<Result>(then: () => Result | Promise<Result>): Promise<Result> {
    this.handleLooseEnds();
    return NOW.then(() => {
      try {
        const unhandled = this.rejections?.find(({ promise }) => isUnhandled(promise));
        if (unhandled && this.isUnder(UNHANDLED_REJECTION)) this.blame(unhandled.reason);
      } finally {
        this.rejections = undefined;
        this.isActive = false;
        if (this.execution.hasBug) keepFollowing();
        stopFollowing();
      }
      return then();
    });
  }

  read<Result>(work: () => Result): Result {
    this.isActive = true;
    try {
      startFollowing();
      return this.enter(work);
    } finally {
      this.handleLooseEnds();
      stopFollowing();
      this.isActive = false;
    }
  }

  /** Whether a rule holds for this run. It does unless its history got past here before there was that rule. */
  isUnder(rule: string): boolean {
    const decisions = (this.decisions ??= new Map<string, boolean>());
    if (!decisions.has(rule)) decisions.set(rule, this.run.host.changed(rule));
    return decisions.get(rule)!;
  }

  blame(error: unknown): void {
    this.execution.blame(error);
  }

  /** A callback for a timer or a microtask, whose errors block the run in place of ending the process. */
  contain(callback: Callback): Callback {
    const call = (work: () => unknown) => {
      if (!this.isActive) runAs(undefined, () => this.followUntilSettled());
      try {
        runAs(this, work);
      } catch (error) {
        this.execution.blame(error);
      }
    };
    return function (this: unknown, ...given) {
      call(() => callback.apply(this, given));
    };
  }

  private followUntilSettled(): void {
    startFollowing();
    void NOW.then(settled).then(() => {
      this.handleLooseEnds();
      stopFollowing();
    });
  }

  private handleLooseEnds(): void {
    const { made } = this;
    this.made = [];
    for (const promise of made)
      if (followersOf(promise) === 0) promise.then(undefined, (reason: unknown) => this.rejected(promise, reason));
  }

  private rejected(promise: Promise<unknown>, reason: unknown): void {
    if (isWorkflowRejection(reason)) return;
    if (this.isActive) (this.rejections ??= []).push({ promise, reason });
    else if (isUnhandled(promise)) this.execution.blame(reason);
  }
}

/** Runs workflows in this Node process. */
export const IN_PROCESS: Platform = { settled, contain: (execution) => new Container(execution) };

/** One follower is the container's own. V8 does not report those of a subclass's promise. */
const isUnhandled = (promise: Promise<unknown>) =>
  followersOf(promise) <= 1 && Object.getPrototypeOf(promise) === Promise.prototype;
