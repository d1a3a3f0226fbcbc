import { toMilliseconds } from '../../../core/duration.ts';
import { EngineError } from '../../../core/engine-error.ts';
import { shortType } from '../../../core/problem.ts';
import { isFinished, type RunFilter, type RunSummary } from '../../run-view.ts';
import { KEEPER, REPAIR } from '../wire/protocol.ts';
import { memoOf } from './closings.ts';
import type { ExecutionInfo, Server } from './server.ts';
import { find, type Found, STATUS, summaryOf, wasCutOff } from './standing.ts';

// Unwind registers no search attributes. The server's own narrow the search, and each open run is then described.

const PAGE = 500;
const DESCRIBED_AT_ONCE = 20;

const CUT_OFF = ['Terminated', 'TimedOut'];
const ENDED = { completed: ['Completed'], cancelled: ['Canceled'], faulted: ['Failed', ...CUT_OFF] };
const ANY = ['Running', ...Object.values(ENDED).flat()];

const quoted = (text: string) => `'${text.replace(/['\\]/g, '\\$&')}'`;
const among = (statuses: string[]) => `(${statuses.map((status) => `ExecutionStatus = '${status}'`).join(' OR ')})`;

/** Temporal's statuses for the workflows of the runs that may match. */
function statusesFor({ status, needsAttention, retryingFor }: RunFilter): string[] {
  const possible = status === undefined ? ANY : isFinished(status) ? ENDED[status as keyof typeof ENDED] : ['Running'];
  // A run that has closed with incidents is found through its repair workflow.
  const isTroubled = needsAttention === true || retryingFor !== undefined;
  return isTroubled ? possible.filter((one) => one === 'Running' || CUT_OFF.includes(one)) : possible;
}

function matches(run: RunSummary, { workflow, status, errorType, needsAttention, retryingFor }: RunFilter): boolean {
  const since = run.retryingSince === undefined ? Infinity : Date.parse(run.retryingSince);
  return (
    (workflow === undefined || run.workflow === workflow) &&
    (status === undefined || run.status === status) &&
    (errorType === undefined || run.errorType === shortType(errorType)) &&
    (needsAttention === undefined || run.needsAttention === needsAttention) &&
    (retryingFor === undefined || since <= Date.now() - toMilliseconds(retryingFor))
  );
}

const runIdOf = (row: ExecutionInfo) => memoOf(row, 'unwind')?.of?.id ?? row.execution!.workflowId!;

/** The runs of a task queue: the open ones first, newest first, and then the rest by when they closed. */
export class Listing {
  constructor(
    private readonly server: Server,
    private readonly taskQueue: string,
  ) {}

  async list({ before, ...filter }: RunFilter & { before?: string }, limit: number): Promise<RunSummary[]> {
    if (before !== undefined) await find(this.server, before);
    const runs = [];
    for await (const { run } of this.matching(filter, this.query(filter, statusesFor(filter), true), before)) {
      if (runs.push(run) === limit) break;
    }
    return runs;
  }

  async count(filter: RunFilter): Promise<number> {
    const { server } = this;
    const { workflow, status, ...others } = filter;
    const isPlain = Object.values(others).every((value) => value === undefined) && (!status || isFinished(status));
    const statuses = statusesFor(filter);
    const counted = isPlain ? statuses.filter((one) => !CUT_OFF.includes(one)) : [];
    const read = statuses.filter((one) => !counted.includes(one));
    let count = 0;
    if (counted.length > 0) {
      const request = { namespace: server.namespace, query: this.query({ workflow }, counted, false) };
      count = Number((await server.call(() => server.service.countWorkflowExecutions(request))).count);
    }
    if (read.length === 0 && isPlain) return count;
    for await (const { found } of this.matching(filter, this.query(filter, read, !isPlain)))
      count += Number(!isPlain || wasCutOff(found.main?.workflowExecutionInfo));
    return count;
  }

  private query({ workflow }: RunFilter, statuses: string[], withRepairs: boolean): string {
    const type =
      workflow === undefined
        ? `WorkflowType != '${KEEPER}' AND WorkflowType != '${REPAIR}'`
        : `WorkflowType = ${quoted(workflow)}`;
    const runs = statuses.length > 0 ? [`(${type} AND ${among(statuses)})`] : [];
    const repairs = withRepairs ? [`(WorkflowType = '${REPAIR}' AND ${among(['Running'])})`] : [];
    return `TaskQueue = ${quoted(this.taskQueue)} AND (${[...runs, ...repairs].join(' OR ')})`;
  }

  private async *matching(filter: RunFilter, query: string, before?: string) {
    const { server } = this;
    const seen = new Set<string>();
    let isPast = before === undefined;
    let nextPageToken: Uint8Array | undefined;
    do {
      const request = { namespace: server.namespace, query, pageSize: PAGE, nextPageToken };
      const page = await server.call(() => server.service.listWorkflowExecutions(request));
      const rows = page.executions.filter((row) => {
        const key = row.type?.name === REPAIR ? row.execution!.workflowId! : runIdOf(row);
        const isNew = isPast && !seen.has(key);
        isPast ||= key === before || runIdOf(row) === before;
        if (!isNew) seen.add(runIdOf(row));
        return isNew;
      });
      for (let at = 0; at < rows.length; at += DESCRIBED_AT_ONCE) {
        for (const found of await Promise.all(rows.slice(at, at + DESCRIBED_AT_ONCE).map((row) => this.read(row)))) {
          if (!found || seen.has(found.id)) continue;
          seen.add(found.id);
          const run = summaryOf(found);
          if (matches(run, filter)) yield { run, found };
        }
      }
      ({ nextPageToken } = page);
    } while (nextPageToken?.length);
  }

  private async read(row: ExecutionInfo): Promise<Found | undefined> {
    const id = runIdOf(row);
    const status = Number(row.status);
    const isSettled = status !== STATUS.running && !wasCutOff(row) && !memoOf(row, 'unwind')?.repair;
    if (isSettled) return { id, main: { workflowExecutionInfo: row } };
    try {
      const found = await find(this.server, id);
      const { workflowId } = row.execution!;
      const isOwn =
        row.type?.name !== REPAIR ||
        found.repair?.workflowExecutionInfo?.execution?.workflowId === workflowId ||
        found.main?.workflowExecutionInfo?.execution?.runId === row.parentExecution?.runId;
      // If a later run has taken its id, a run goes by that of its repair workflow.
      return isOwn ? found : await find(this.server, workflowId!);
    } catch (error) {
      if (error instanceof EngineError && error.code === 'not-found') return undefined;
      throw error;
    }
  }
}
