import { toMilliseconds } from '../../../core/duration.ts';
import { shortType } from '../../../core/problem.ts';
import { isFinished } from '../../../core/status.ts';
import { readCause } from '../../causes.ts';
import type { CauseGroup, RunFilter, RunSummary } from '../../run-view.ts';
import { REPAIR, SYSTEM_WORKFLOWS } from '../wire/protocol.ts';
import { type DescribedRun, find, statusOf, summaryOf, wasCutOff } from './describe.ts';
import { scan } from './scan.ts';
import type { Server } from './server.ts';

// Unwind registers no search attributes. The server's own narrow the search, and each open run is then described.

/** Counts that are asked for within this many milliseconds, one for each status say, share one scan. */
const SCAN_IS_SHARED_FOR = 200;

const CUT_OFF = ['Terminated', 'TimedOut'];
const MAY_HAVE_PROBLEMS = ['Running', ...CUT_OFF];
const ENDED = { completed: ['Completed'], cancelled: ['Canceled'], faulted: ['Failed', ...CUT_OFF] };
const ANY = ['Running', ...Object.values(ENDED).flat()];

type Listed = RunSummary & { cause?: string; isCutOff: boolean };

const quoted = (text: string) => `'${text.replace(/['\\]/g, '\\$&')}'`;
const among = (statuses: string[]) => `(${statuses.map((status) => `ExecutionStatus = '${status}'`).join(' OR ')})`;

const listed = (found: DescribedRun): Listed => ({
  ...summaryOf(found),
  cause: statusOf(found).cause,
  isCutOff: wasCutOff(found.main?.workflowExecutionInfo),
});

/** Temporal's statuses for the workflows of the runs that may match. */
function statusesFor({ status, needsAttention, retryingFor, cause }: RunFilter): string[] {
  const possible = status === undefined ? ANY : isFinished(status) ? ENDED[status as keyof typeof ENDED] : ['Running'];
  // A run that has closed with incidents is found through its repair workflow.
  const wantsProblems = needsAttention === true || retryingFor !== undefined || cause !== undefined;
  return wantsProblems ? possible.filter((one) => MAY_HAVE_PROBLEMS.includes(one)) : possible;
}

function matches(run: Listed, filter: RunFilter): boolean {
  const { workflow, status, errorType, needsAttention, retryingFor, cause, held } = filter;
  const since = run.retryingSince === undefined ? Infinity : Date.parse(run.retryingSince);
  return (
    !held &&
    (workflow === undefined || run.workflow === workflow) &&
    (status === undefined || run.status === status) &&
    (errorType === undefined || run.errorType === shortType(errorType)) &&
    (needsAttention === undefined || run.needsAttention === needsAttention) &&
    (cause === undefined || run.cause === cause) &&
    (retryingFor === undefined || since <= Date.now() - toMilliseconds(retryingFor))
  );
}

/** The runs of a task queue: the open ones first, newest first, and then the rest by when they closed. */
export class Listing {
  private readonly scans = new Map<string, Promise<Listed[]>>();

  constructor(
    private readonly server: Server,
    private readonly taskQueue: string,
  ) {}

  async list({ before, ...filter }: RunFilter & { before?: string }, limit: number): Promise<RunSummary[]> {
    const statuses = statusesFor(filter);
    const last = before === undefined ? undefined : await find(this.server, before);
    const from = last && {
      run: last,
      isListed: last.open !== undefined || statuses.some((one) => !MAY_HAVE_PROBLEMS.includes(one)),
    };
    const runs = [];
    for await (const found of scan(this.server, this.query(filter, statuses, true), from))
      if (matches(listed(found), filter) && runs.push(summaryOf(found)) === limit) break;
    return runs;
  }

  async count(filter: RunFilter): Promise<number> {
    const { server } = this;
    const { workflow, status, ...others } = filter;
    const statuses = statusesFor(filter);
    if (Object.values(others).some((value) => value !== undefined) || (status && !isFinished(status)))
      return (await this.read(this.query(filter, statuses, true))).filter((run) => matches(run, filter)).length;

    // A terminated workflow is no run of its own if a reset ended it.
    const cutOff = statuses.filter((one) => CUT_OFF.includes(one));
    const query = this.query(
      { workflow },
      statuses.filter((one) => !cutOff.includes(one)),
      false,
    );
    const { count } = await server.call(() =>
      server.service.countWorkflowExecutions({ namespace: server.namespace, query }),
    );
    const read = cutOff.length > 0 ? await this.read(this.query(filter, cutOff, false)) : [];
    return Number(count) + read.filter(({ isCutOff }) => isCutOff).length;
  }

  async causes(retryingFor: number, limit: number): Promise<CauseGroup[]> {
    const groups = new Map<string, CauseGroup>();
    // Two queries, so that the scan of open runs is shared with the counts that a metrics scrape has just made.
    const read = await Promise.all(
      [this.query({}, ['Running'], true), this.query({}, CUT_OFF, false)].map((query) => this.read(query)),
    );
    for (const run of new Map(read.flat().map((one) => [one.id, one])).values()) {
      const { id: example, workflow, cause: id, needsAttention } = run;
      if (id === undefined || !(needsAttention || matches(run, { retryingFor }))) continue;
      const since = run.retryingSince ?? run.updatedAt;
      const key = JSON.stringify([workflow, id]);
      const group = groups.get(key) ?? { ...readCause(id), id, workflow, count: 0, blocked: 0, since, example };
      group.count++;
      group.blocked += Number(run.status === 'blocked');
      if (since < group.since) group.since = since;
      groups.set(key, group);
    }
    return [...groups.values()].sort((one, other) => other.count - one.count).slice(0, limit);
  }

  private query({ workflow }: RunFilter, statuses: string[], withRepairs: boolean): string {
    const type =
      workflow === undefined
        ? SYSTEM_WORKFLOWS.map((own) => `WorkflowType != '${own}'`).join(' AND ')
        : `WorkflowType = ${quoted(workflow)}`;
    const runs = statuses.length > 0 ? [`(${type} AND ${among(statuses)})`] : [];
    const repairs = withRepairs ? [`(WorkflowType = '${REPAIR}' AND ${among(['Running'])})`] : [];
    return `TaskQueue = ${quoted(this.taskQueue)} AND (${[...runs, ...repairs].join(' OR ')})`;
  }

  private read(query: string): Promise<Listed[]> {
    const readAll = async () => {
      const runs = [];
      try {
        for await (const found of scan(this.server, query)) runs.push(listed(found));
        return runs;
      } finally {
        setTimeout(() => this.scans.delete(query), SCAN_IS_SHARED_FOR).unref();
      }
    };
    if (!this.scans.has(query)) this.scans.set(query, readAll());
    return this.scans.get(query)!;
  }
}
