import { fileURLToPath } from 'node:url';
import { defaultPayloadConverter } from '@temporalio/common';
import { bundleWorkflowCode, DefaultLogger, Runtime, Worker } from '@temporalio/worker';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';

const DEFINITION = parse(`
document: { dsl: 1.0.3, namespace: tests, name: test, version: 1.0.0 }
use: { secrets: [token] }
input:
  schema: { document: { required: [email], properties: { email: { format: email } } } }
do:
  - charge:
      call: charge
      with:
        key: \${ $task.idempotencyKey | length }
        token: \${ $secrets.token }
        text: \${ .email | gsub("@.*"; "é") | @base64 | @base64d | @uri }
        day: \${ now | todate }
      undo: [ refund: { call: refund, with: '\${ .text }' } ]
  - both:
      fork: { branches: [ pause: { wait: 1s }, tell: { emit: { event: { with: { type: charged } } } } ] }
  - deliver:
      try: [ ship: { call: ship } ]
      catch: { retry: { jitter: { from: 1s, to: 2s }, limit: { attempt: { count: 1 } } } }
`);
const INPUTS = [{ email: 'ann@example.com' }, { email: 'nobody' }];

/** Replaying this starts the workflow in Temporal's own sandbox, with no server. */
function historyOf(name, args) {
  const input = { payloads: args.map((value) => defaultPayloadConverter.toPayload(value)) };
  const started = {
    workflowType: { name },
    taskQueue: { name: 'test' },
    input,
    attempt: 1,
    originalExecutionRunId: 'run',
    firstExecutionRunId: 'run',
    workflowTaskTimeout: { seconds: 60 },
  };
  const events = [
    { eventType: 1, workflowExecutionStartedEventAttributes: started },
    { eventType: 5, workflowTaskScheduledEventAttributes: {} },
    { eventType: 6, workflowTaskStartedEventAttributes: { scheduledEventId: 2 } },
    { eventType: 7, workflowTaskCompletedEventAttributes: { scheduledEventId: 2, startedEventId: 3 } },
    { eventType: 2, workflowExecutionCompletedEventAttributes: { workflowTaskCompletedEventId: 4 } },
  ];
  return { events: events.map((event, index) => ({ ...event, eventId: index + 1, eventTime: { seconds: 1 } })) };
}

let report;

beforeAll(async () => {
  const logger = new DefaultLogger('ERROR');
  Runtime.install({ logger });
  // The bundler refuses any import of a Node module.
  const workflowBundle = await bundleWorkflowCode({
    workflowsPath: fileURLToPath(new URL('workflows.ts', import.meta.url)),
    logger,
  });
  const sinks = { test: { report: { fn: (_, given) => (report = given), callDuringReplay: true } } };
  await Worker.runReplayHistory({ workflowBundle, sinks }, historyOf('everything', [DEFINITION, INPUTS]));
});

test("the sandbox lacks Node's globals", () => expect(report.present).toEqual([]));

test('a workflow file compiles, runs, retries and undoes there', () => {
  const charge = { key: 36, token: expect.stringMatching(/^<secret /), text: 'ann%C3%A9', day: '1970-01-01T00:00:00Z' };
  expect(report.files[0]).toMatchObject({
    ending: { status: 'faulted', error: { type: 'Refused' } },
    calls: [
      ['charge', charge],
      ['ship', {}],
      ['ship', {}],
      ['refund', 'ann%C3%A9'],
    ],
  });
});

test('its schemas are checked there', () => {
  expect(report.files[1]).toMatchObject({
    ending: { error: { detail: expect.stringContaining('/email must match format') } },
    calls: [],
  });
});

test('a TypeScript workflow runs and undoes there', () => {
  expect(report.code).toMatchObject({ ending: { status: 'faulted' } });
  expect(report.code.calls.map(([step]) => step)).toEqual(['charge', 'ship', 'refund']);
});
