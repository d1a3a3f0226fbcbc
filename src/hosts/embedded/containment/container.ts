import type { CoreRun } from '../../../core/run.ts';
import { detached } from '../../../steps/detached.ts';
import { drawsOf } from '../../../workflow/draws.ts';
import { isWorkflowRejection, UNHANDLED_REJECTION } from '../../../workflow/rejections.ts';
import type { Platform } from '../../replay/execution.ts';
import type { Callback, ContainerView } from './current.ts';
import { settled } from './settled.ts';
import { handlerCountOf, extendTracking, runAs, startTracking, stopTracking } from './promises.ts';

export interface ContainedExecution {
  readonly run: CoreRun;
  readonly hasBug: boolean;
  /** Blocks the run, whether or not it is reacting. */
  blame(error: unknown): void;
}

const NOW = Promise.resolve();

/**
 * Isolates one execution of a TypeScript workflow from the process that it runs in. Every promise that the workflow
 * creates gets a rejection handler, so the application's `unhandledRejection` policy never sees them.
 */
export class Container implements ContainerView {
  /** Whether the workflow is handling an input or a query. Code that runs at any other time is non-deterministic. */
  isActive = false;
  private newPromises: Promise<unknown>[] = [];
  private rejections: { promise: Promise<unknown>; reason: unknown }[] | undefined;
  private changes: Map<string, boolean> | undefined;

  constructor(private readonly execution: ContainedExecution) {}

  get run(): CoreRun {
    return this.execution.run;
  }

  get draws(): ReturnType<typeof drawsOf> {
    return drawsOf(this.run);
  }

  /** Called with each promise that the workflow's code creates. */
  add(promise: Promise<unknown>): void {
    if (this.newPromises.push(promise) === 1 && !this.isActive) runAs(undefined, () => this.trackUntilSettled());
  }

  enter<Result>(work: () => Result): Result {
    return detached(() => runAs(this, work));
  }

  beginReaction(): void {
    this.isActive = true;
    startTracking();
  }

  /**
   * Call this when the workflow has no microtask left. An unhandled rejection blocks the run before `then` is called.
   */
  endReaction<Result>(then: () => Result | Promise<Result>): Promise<Result> {
    this.catchRejections();
    return NOW.then(() => {
      try {
        const unhandled = this.rejections?.find(({ promise }) => isUnhandled(promise));
        if (unhandled && this.hasChange(UNHANDLED_REJECTION)) this.blame(unhandled.reason);
      } finally {
        this.rejections = undefined;
        this.isActive = false;
        if (this.execution.hasBug) extendTracking();
        stopTracking();
      }
      return then();
    });
  }

  read<Result>(work: () => Result): Result {
    this.isActive = true;
    try {
      startTracking();
      return this.enter(work);
    } finally {
      this.catchRejections();
      stopTracking();
      this.isActive = false;
    }
  }

  /**
   * Whether the named change applies to this run. It does not if the history passed this point before the change
   * existed.
   */
  hasChange(name: string): boolean {
    const changes = (this.changes ??= new Map<string, boolean>());
    if (!changes.has(name)) changes.set(name, this.run.host.changed(name));
    return changes.get(name)!;
  }

  blame(error: unknown): void {
    this.execution.blame(error);
  }

  /** Wraps the callback of a timer or a microtask, so that its errors block the run and do not end the process. */
  contain(callback: Callback): Callback {
    const call = (work: () => unknown) => {
      if (!this.isActive) runAs(undefined, () => this.trackUntilSettled());
      try {
        runAs(this, work);
      } catch (error) {
        this.execution.blame(error);
      }
    };
    return function (this: unknown, ...args) {
      call(() => callback.apply(this, args));
    };
  }

  private trackUntilSettled(): void {
    startTracking();
    void NOW.then(settled).then(() => {
      this.catchRejections();
      stopTracking();
    });
  }

  private catchRejections(): void {
    const { newPromises } = this;
    this.newPromises = [];
    for (const promise of newPromises)
      if (handlerCountOf(promise) === 0) promise.then(undefined, (reason: unknown) => this.rejected(promise, reason));
  }

  private rejected(promise: Promise<unknown>, reason: unknown): void {
    if (isWorkflowRejection(reason)) return;
    if (this.isActive) (this.rejections ??= []).push({ promise, reason });
    else if (isUnhandled(promise)) this.execution.blame(reason);
  }
}

/** Runs workflows in this Node process. */
export const IN_PROCESS: Platform = { settled, contain: (execution) => new Container(execution) };

/** One handler is the container's own. V8 does not report the handlers of a promise whose class extends Promise. */
const isUnhandled = (promise: Promise<unknown>) =>
  handlerCountOf(promise) <= 1 && Object.getPrototypeOf(promise) === Promise.prototype;
