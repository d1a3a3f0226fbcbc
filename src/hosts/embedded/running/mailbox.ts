import type { Ending, RunEvent } from '../../../core/state.ts';
import type { Command } from '../../commands.ts';
import { filterFailed } from '../../events/log-lines.ts';
import type { Input } from '../../journal/entries.ts';
import { dispatch } from '../../shared/dispatch.ts';
import { ChildDriver } from '../drivers/child.ts';
import type { DrivenRun } from '../drivers/driver.ts';
import type { Drivers } from '../drivers/drivers.ts';
import { StepDriver } from '../drivers/step.ts';
import type { ChildClosed, StoredCommand } from '../storage/records.ts';
import { entriesForLate, notAppliedEntry } from './late-commands.ts';

/** A run, as its commands need it. */
export interface CommandedRun extends Pick<DrivenRun, 'runtime' | 'info' | 'journal' | 'clock'> {
  readonly drivers: Drivers;
  readonly ending: Ending | undefined;
  readonly isSuspended: boolean;
  readonly isCommitted: boolean;
  readonly isReleased: boolean;
  /** Whether a repair aimed at `id` is for the workflow, and not for the host. */
  handlesRepair(id: string): boolean;
  wants(event: RunEvent, onError: (task: string) => void): boolean;
  /** The methods below may be called only from work that was given to this one. */
  enqueue(work: () => Promise<void> | void): void;
  fireTimersDueBy(time: number): Promise<void>;
  setSuspended(isSuspended: boolean): void;
  react(input: Input): Promise<void>;
}

/** Carries out a run's commands in order. Each leaves its table in the commit that records what came of it. */
export class Mailbox {
  private lastTaken = 0;
  private nextReading: Promise<boolean> | undefined;

  constructor(private readonly run: CommandedRun) {}

  /**
   * Resolves with false if there are commands and the run has been released, so that it cannot take them. All who ask
   * before the reading has begun share it, or a burst of commands would be read once for each.
   */
  read(): Promise<boolean> {
    const { journal, runtime, info } = this.run;
    return (this.nextReading ??= Promise.resolve().then(async () => {
      this.nextReading = undefined;
      const { key } = journal;
      const commands = key === undefined ? [] : await runtime.records.commands({ key, id: info.id }, this.lastTaken);
      if (this.run.isReleased) return commands.every(({ id }) => id <= this.lastTaken);
      this.take(commands);
      return true;
    }));
  }

  take(commands: StoredCommand[]): void {
    const { run } = this;
    for (const { id, command } of commands.filter((stored) => stored.id > this.lastTaken)) {
      this.lastTaken = id;
      const consume = () => run.journal.consume(id);
      const { sentAt, eventId, ...rest } = command;
      // While no process had the run, a deadline may have passed before the command came, or only after.
      // A suspension holds timers, but must not let what comes late pass for being in time.
      const mayBeLate = rest.kind === 'event' || rest.kind === 'update';
      run.enqueue(() => (run.isSuspended && !mayBeLate ? undefined : run.fireTimersDueBy(sentAt + run.clock.skipped)));
      run.enqueue(() => {
        if (rest.kind === 'child-closed') return this.endChild(rest, consume);
        if (rest.kind === 'event' && eventId !== undefined && !this.takes(rest.event, eventId)) return consume();
        return this.carryOut(rest, consume);
      });
    }
  }

  /** A published event that no `listen` wants stays out of the history. */
  private takes(event: RunEvent, id: number): boolean {
    const { journal, runtime, info } = this.run;
    const warn = (task: string) => runtime.log(filterFailed(info.id, task, event));
    if (!this.run.wants(event, warn)) return false;
    journal.addEffect({ kind: 'take-event', event: id });
    return true;
  }

  private endChild({ operation, runId, ending }: ChildClosed, consume: () => void): void {
    const driver = this.run.drivers.get(operation);
    if (driver instanceof ChildDriver && driver.request.runId === runId) driver.ended(ending, consume);
    else consume();
  }

  private carryOut(command: Command, consume: () => void): Promise<void> | void {
    const { run } = this;
    const record = (done: Command = command) => {
      run.journal.add({ t: 'command', at: run.clock.now(), command: done });
      consume();
    };
    const next = dispatch(command, {
      hasEnded: run.ending !== undefined,
      isSuspended: run.isSuspended,
      isCommitted: run.isCommitted,
      workflowHandles: (id) => run.handlesRepair(id),
      findStep(id) {
        const driver = run.drivers.get(id);
        return driver instanceof StepDriver && !driver.finished ? driver : undefined;
      },
    });
    switch (next.action) {
      case 'none':
        return record();
      case 'suspend':
      case 'resume':
        record();
        return run.setSuspended(next.action === 'suspend');
      case 'retry-step':
        record();
        return next.step.retryNow();
      case 'resolve-step':
        return next.step.resolve(next.resolution, record);
      case 'refuse':
        if (next.why === 'ended') {
          for (const entry of entriesForLate(command, run.ending!.status, run.clock.now())) run.journal.add(entry);
          return consume();
        }
        record();
        return run.journal.add(notAppliedEntry(command, next.why, run.clock.now()));
      case 'deliver': {
        if (next.resumes) {
          record({ kind: 'resume' });
          run.setSuspended(false);
        }
        const { note, receipt, ...message } = next.message;
        consume();
        return run.react({ t: 'message', at: run.clock.now(), message, note, receipt });
      }
    }
  }
}
