import { z } from '@hono/zod-openapi';
import { Engine } from '../../engine/engine.ts';
import type { BulkRepairRequest, BulkRepairResult, ReleaseResult, RepairAction, RepairResult } from '../api.ts';
import type { Api, ApiContext, Service } from '../context.ts';
import { previewRepair } from '../preview.ts';
import { RequestError, toRequestError } from '../problems.ts';
import { repair } from '../repair.ts';
import { bulkRepairResult, repairPreview, repairResult } from '../schemas.ts';
import { byId, cursor, jsonBody, jsonResponse, pageOf, REFUSED, runFilter } from './shapes.ts';

const RUNS_IN_A_REQUEST = 500;
const RUNS_AT_ONCE = 25;

const note = z.string().max(10_000).optional().describe("Why, for the run's history.");
const target = z.string().optional().describe("The id of an incident or of a pending step, or a task's name.");
const as = z.enum(['succeeded', 'failed']).optional().describe('Left out, it was dealt with by hand.');
const newKey = z.boolean().optional().describe('Give the step that failed a new idempotency key.');
const pastWindow = z.boolean().optional().describe('Send it although the provider may have forgotten its key.');
const correction = z.unknown().optional().describe('For a failed undo: corrects the output that a resolve gave.');
const force = z.boolean().optional().describe('If a bug blocks the run, run its recorded undos without its code.');
const hash = z.string().optional().describe('Refuse unless that version has this hash.');

const headers = z.object({
  'idempotency-key': z.string().min(1).max(255).optional().describe('A run takes the repair only once under this key.'),
});

const ACTIONS: Record<RepairAction, [summary: string, members?: z.ZodRawShape]> = {
  cancel: ['Stop a run and undo it', { force }],
  suspend: ["Hold a run's attempts and timers"],
  resume: ['Let a suspended run go on'],
  retry: [
    'Retry now: a waiting step, a failed undo, or a step of unknown outcome',
    { target, newKey, pastWindow, output: correction },
  ],
  resolve: [
    'Say what became of a failed undo, an unknown outcome or a step that is retrying',
    { target, as, output: z.unknown().optional() },
  ],
  redrive: ['Restart a faulted run at the earliest step that was undone', { newKey }],
  move: ["Pin a blocked run to the server's current version of its workflow file", { hash }],
  release: ['Let a run that a restored backup holds go on'],
};
const ACTION_NAMES = Object.keys(ACTIONS) as RepairAction[];

const bulkRequest = z.strictObject({
  action: z.enum(ACTION_NAMES),
  runs: z.array(z.string()).max(RUNS_IN_A_REQUEST).optional(),
  filter: runFilter.extend({ needsAttention: z.boolean().optional(), held: z.boolean().optional() }).optional(),
  cursor,
  note,
  as,
  hash,
  force,
  pastWindow,
}) satisfies z.ZodType<BulkRepairRequest>;

/** Adds the operator's name to the note, where it is known. */
function signed<Body extends { note?: string }>({ var: { name } }: ApiContext, body: Body): Body {
  return name ? { ...body, note: body.note ? `${body.note} (by ${name})` : `by ${name}` } : body;
}

async function choose(
  engine: Engine,
  { runs, filter = {}, cursor }: BulkRepairRequest,
): Promise<{ ids: string[]; next?: string }> {
  const conditions = Object.keys(filter);
  if (runs && cursor === undefined && conditions.every((name) => name === 'cause')) return { ids: [...new Set(runs)] };
  if (runs) throw new RequestError('invalid', 'with `runs`, there is no cursor, and the filter can hold only a cause');
  if (conditions.length === 0)
    throw new RequestError('invalid', 'name the runs, or give a filter with at least one condition');
  const page = await pageOf(engine, { ...filter, cursor, limit: RUNS_IN_A_REQUEST });
  return { ids: page.runs.map(({ id }) => id), next: page.next };
}

async function repairAll(service: Service, request: BulkRepairRequest, key?: string): Promise<BulkRepairResult> {
  const { action, filter, note, as, hash, force, pastWindow } = request;
  if (as && action !== 'resolve') throw new RequestError('invalid', '`as` goes only with the action resolve');
  if (hash && action !== 'move') throw new RequestError('invalid', '`hash` goes only with the action move');
  if (force && action !== 'cancel') throw new RequestError('invalid', '`force` goes only with the action cancel');
  if (pastWindow && action !== 'retry')
    throw new RequestError('invalid', '`pastWindow` goes only with the action retry');
  const given = { note, as, hash, force, pastWindow };
  const { ids, next } = await choose(service.engine, request);
  const result: BulkRepairResult = { accepted: [], refused: [], next };
  const repairOne = (id: string) => repair(service, id, action, given, { cause: filter?.cause, key });
  while (ids.length > 0) {
    const batch = ids.splice(0, RUNS_AT_ONCE);
    for (const [index, outcome] of (await Promise.allSettled(batch.map(repairOne))).entries()) {
      const id = batch[index]!;
      if (outcome.status === 'fulfilled') {
        result.accepted.push(id);
        if (outcome.value.isRepeat) (result.repeated ??= []).push(id);
      } else {
        const { code, message: reason } = toRequestError(outcome.reason) ?? service.report(outcome.reason);
        result.refused.push({ id, reason, ...((code === 'unavailable' || code === 'internal') && { inDoubt: true }) });
      }
    }
  }
  return result;
}

export function addRepairs(api: Api, service: Service): void {
  for (const action of ACTION_NAMES) {
    const [summary, members] = ACTIONS[action];
    api.openapi(
      {
        method: 'post',
        path: `/api/runs/{id}/${action}`,
        operationId: `${action}Run`,
        summary,
        request: { params: byId, headers, body: jsonBody(z.strictObject({ note, ...members }), false) },
        responses: {
          202: jsonResponse('The command is on disk. The run may not have acted on it yet', repairResult),
          ...REFUSED,
        },
      },
      async (context) => {
        const { id } = context.req.valid('param');
        const key = context.req.valid('header')['idempotency-key'];
        const { isRepeat } = await repair(service, id, action, signed(context, context.req.valid('json')), { key });
        const summary = await Engine.inside(service.engine).backend().summary(id);
        const result: RepairResult = isRepeat ? { ...summary, repeated: true } : summary;
        return context.json(result, 202);
      },
    );
  }

  api.openapi(
    {
      method: 'post',
      path: '/api/release',
      operationId: 'releaseAll',
      summary: 'Release all the runs and events that a restored backup holds',
      request: { body: jsonBody(z.strictObject({ note }), false) },
      responses: { 200: jsonResponse('How many runs were held', z.object({ released: z.int() })), ...REFUSED },
    },
    async (context) => {
      const result: ReleaseResult = {
        released: await service.engine.releaseAll(signed(context, context.req.valid('json'))),
      };
      return context.json(result, 200);
    },
  );

  api.openapi(
    {
      method: 'post',
      path: '/api/repairs/preview',
      operationId: 'previewRepair',
      summary: 'Say what a repair aimed at a cause would reach in these runs, and change nothing',
      request: {
        body: jsonBody(z.strictObject({ runs: z.array(z.string()).max(RUNS_IN_A_REQUEST), cause: z.string() })),
      },
      responses: { 200: jsonResponse('The runs, by the wording of their errors', repairPreview), ...REFUSED },
    },
    async (context) => {
      const { runs, cause } = context.req.valid('json');
      return context.json(await previewRepair(service.engine, [...new Set(runs)], cause), 200);
    },
  );

  api.openapi(
    {
      method: 'post',
      path: '/api/repairs',
      operationId: 'repairRuns',
      summary: `Act on up to ${RUNS_IN_A_REQUEST} runs, chosen by id or by a filter`,
      request: { headers, body: jsonBody(bulkRequest) },
      responses: { 200: jsonResponse('What became of each', bulkRepairResult), ...REFUSED },
    },
    async (context) => {
      const key = context.req.valid('header')['idempotency-key'];
      return context.json(await repairAll(service, signed(context, context.req.valid('json')), key), 200);
    },
  );
}
