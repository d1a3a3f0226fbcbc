import { PassThrough } from 'node:stream';
import { Worker } from '@temporalio/worker';
import type { Problem } from '../../../core/problem.ts';
import { definitionOf } from '../../../dsl/program.ts';
import { describeBug, missing } from '../../journal/bugs.ts';
import { describeProblem } from '../../run-view.ts';
import { carriedBy } from '../client/begun.ts';
import { mismatchIn } from '../client/bugs.ts';
import { checkKey } from '../client/messages.ts';
import type { ExecutionId } from '../client/server.ts';
import { eventsOf } from '../client/show.ts';
import type { Found } from '../client/standing.ts';
import { ERRAND } from '../wire/errands.ts';
import { installRuntime } from './runtime.ts';
import { type Place, sandboxOptions } from './worker.ts';

/** Replays histories against the loaded code, in one sandbox that is kept for the next. */
export class Replayer {
  private readonly histories = new PassThrough({ objectMode: true });
  private readonly results: ReturnType<typeof Worker.runReplayHistories>;

  constructor(
    private readonly place: Place,
    options: Awaited<ReturnType<typeof sandboxOptions>>,
  ) {
    // In the SDK's default for replays, the sandbox would run in this thread, and take over its unhandled rejections.
    this.results = Worker.runReplayHistories({ ...options, debugMode: false } as typeof options, this.histories);
  }

  /** Why the run would block. */
  async check(found: Found): Promise<string | undefined> {
    const { server, keepers } = this.place;
    await checkKey(server, found);
    const description = (found.main ?? found.repair)!;
    const events = await eventsOf(server, description.workflowExecutionInfo!.execution as ExecutionId);
    this.place.blocked.clear();
    this.histories.write({ workflowId: found.id, history: { events } });
    const { error } = (await this.results.next()).value as { error?: Error };
    if (error) {
      const isMismatch = error.name === 'DeterminismViolationError';
      const said = this.place.blocked.get(found.id);
      if (!isMismatch && !said) return error.message;
      const problem = isMismatch ? describeBug(mismatchIn(error.message)).error : (JSON.parse(said!) as Problem);
      return `${describeProblem(problem)}${problem.instance ? `, at ${problem.instance}` : ''}`;
    }
    if (!found.open) return undefined;

    const { program, info } = await carriedBy(server, keepers, found);
    const called = typeof program === 'object' ? definitionOf(info!.definition!, program).steps : [];
    const pending = (found.open.pendingActivities ?? []).map(({ activityType }) => activityType!.name!);
    return this.findMissing([...called, ...pending.filter((name) => !name.startsWith(ERRAND))]);
  }

  async close(): Promise<void> {
    this.histories.end();
    await this.results.return?.();
  }

  private findMissing(needed: string[]): string | undefined {
    const { steps } = this.place.setup;
    const gone = steps.names.length > 0 ? needed.find((name) => !steps.find(name)) : undefined;
    return gone && missing('step', gone, steps.names).message;
  }
}

export async function openReplayer(live: Place): Promise<Replayer> {
  installRuntime(live.setup);
  const place = { ...live, setup: { ...live.setup, log() {} }, blocked: new Map<string, string>() };
  return new Replayer(place, await sandboxOptions(place));
}
