import { defaultPayloadConverter } from '@temporalio/common';
import { historyToJSON } from '@temporalio/common/lib/proto-utils.js';
import { aesGcmCodec, Failure } from 'unwind';
import { expect, test } from 'vitest';
import { file } from '../../support/engine.ts';
import { held, permanent, throttled, unavailable } from '../../support/steps.ts';
import { failureOf, shown } from '../contract/shared.ts';
import { attributesOf, KEYS, useTemporal } from './support.ts';

// What a saga that is written by hand on Temporal leaves in its history, Unwind's leaves too.

const server = useTemporal();

const checkout = file(
  `
do:
  - reserve: { call: ReserveStock, with: '\${ . }', undo: [ release: { call: ReleaseStock } ] }
  - charge: { call: ChargePayment, retry: { delay: 5ms }, undo: [ refund: { call: RefundPayment, with: '\${ . }' } ] }
  - ship:
      try: [ book: { call: BookShipment, retry: { delay: 1h } } ]
      catch:
        errors: { with: { type: AddressUndeliverable } }
        do: [ giveUp: { raise: { error: { type: OrderUndeliverable, status: 422, retryable: false } } } ]`,
  { name: 'checkout' },
);
const replies = (more) => ({
  ReserveStock: [],
  ReleaseStock: [],
  ChargePayment: [],
  RefundPayment: [],
  BookShipment: [permanent('AddressUndeliverable', { detail: 'address undeliverable' })],
  ...more,
});

/** The types of the events about one activity. */
function eventsAbout(events, name) {
  const scheduled = events.find((event) => event.activityTaskScheduledEventAttributes?.activityType.name === name);
  return events.flatMap((event) => {
    const [type, attributes] = Object.entries(event).find(([key, value]) => value && key.endsWith('Attributes'));
    const isAbout = event === scheduled || attributes.scheduledEventId?.equals(scheduled.eventId);
    return isAbout ? [type.replace('EventAttributes', '')] : [];
  });
}

test("the checkout's activities run forward and then back, and the workflow fails with the chain of causes", async () => {
  const { start } = await server.setUp({ workflows: checkout, replies: replies() });
  const { id } = await start();
  const { cause } = await failureOf(server.client.workflow.getHandle(id));
  expect(cause).toMatchObject({
    name: 'ApplicationFailure',
    type: 'OrderUndeliverable',
    nonRetryable: true,
    cause: { type: 'AddressUndeliverable', message: 'address undeliverable', nonRetryable: true },
  });

  const events = await server.eventsOf(id);
  const names = attributesOf(events, 'activityTaskScheduled').map(({ activityType }) => activityType.name);
  expect(names).toEqual(['ReserveStock', 'ChargePayment', 'BookShipment', 'RefundPayment', 'ReleaseStock']);
  expect(eventsAbout(events, 'BookShipment')).toEqual([
    'activityTaskScheduled',
    'activityTaskStarted',
    'activityTaskFailed',
  ]);
  expect(attributesOf(events, 'activityTaskStarted')[2].attempt).toBe(1);
  expect(attributesOf(events, 'activityTaskFailed')).toMatchObject([
    { failure: { message: 'address undeliverable', encodedAttributes: null } },
  ]);
  expect(events.at(-1).workflowExecutionFailedEventAttributes.failure.applicationFailureInfo.type).toBe(
    'OrderUndeliverable',
  );
});

test('a step that is retrying has only its scheduled event, and is among the pending activities', async () => {
  const failure = throttled({ detail: 'come back later', benign: true, retryAfter: '15m' });
  const more = { ChargePayment: [throttled(), throttled(), 'pay-1'], BookShipment: [failure] };
  const run = await (await server.setUp({ workflows: checkout, replies: replies(more) })).start();
  const { attempts } = await shown(run, { pending: [{ step: 'BookShipment', lastError: { benign: true } }] });
  expect(attempts.map(({ attempt, outcome }) => `${attempt} ${outcome}`).join()).toBe(
    '1 succeeded,1 failed,2 failed,3 succeeded,1 failed',
  );

  const events = await server.eventsOf(run.id);
  expect(eventsAbout(events, 'BookShipment')).toEqual(['activityTaskScheduled']);
  expect(eventsAbout(events, 'ChargePayment')).toHaveLength(3);
  expect(attributesOf(events, 'activityTaskStarted')[1].attempt).toBe(3);
  const pending = async () => (await server.client.workflow.getHandle(run.id).describe()).raw.pendingActivities[0];
  await expect
    .poll(pending)
    .toMatchObject({ attempt: 2, maximumAttempts: 0, lastFailure: { message: 'come back later' } });
  const { type, category, nextRetryDelay, nonRetryable } = (await pending()).lastFailure.applicationFailureInfo;
  expect([type, category, Number(nextRetryDelay.seconds), nonRetryable]).toEqual(['Throttled', 1, 900, false]);
});

test('with a key, no planted text is in any history, pending activity or memo', async () => {
  const PLANTED = 'PLANTED-4111';
  const ship = held();
  const planted = { detail: PLANTED, data: { card: PLANTED }, cause: new Error(PLANTED) };
  const world = await server.setUp({
    workflows: checkout,
    codec: aesGcmCodec(KEYS),
    replies: replies({
      ChargePayment: [unavailable(planted), new Error(PLANTED), { card: PLANTED }],
      BookShipment: [(_, step) => (step.heartbeat(PLANTED), ship())],
      RefundPayment: [new Failure({ ...planted, type: 'Frozen', retryable: false })],
    }),
  });
  const run = await world.start({ email: PLANTED });
  await shown(run, { pending: [{ lastHeartbeat: PLANTED }] });
  await run.send({ type: 'noted', data: PLANTED, subject: PLANTED });
  await run.resume({ note: PLANTED });
  const stored = [
    await server.client.workflow
      .getHandle(run.id)
      .describe()
      .then(({ raw }) => raw),
  ];
  ship.release(permanent('AddressUndeliverable', planted));
  expect(await failureOf(run)).toMatchObject({ cause: { detail: PLANTED }, undoErrors: [{ detail: PLANTED }] });
  await shown(run, { encoded: false, incidents: [{ error: { detail: PLANTED } }] });

  const events = await server.eventsOf(run.id);
  stored.push(...events, ...(await server.eventsOf(`${run.id}:repair`)));
  const bytes = Buffer.concat(stored.map((message) => message.constructor.encode(message).finish()));
  expect(bytes.includes('AddressUndeliverable')).toBe(true);
  expect(bytes.includes(PLANTED)).toBe(false);
  expect(historyToJSON({ events })).not.toContain(PLANTED);
  expect(JSON.stringify(world.lines)).not.toContain(PLANTED);
  const { failure } = attributesOf(events, 'activityTaskFailed')[0];
  expect(failure).toMatchObject({ message: 'Encoded failure', stackTrace: '' });
  expect(() => defaultPayloadConverter.fromPayload(failure.encodedAttributes)).toThrow(/Unknown encoding/);

  const keyless = await world.open({ workflows: [], steps: {}, codec: undefined });
  const view = await keyless.run(run.id).show();
  expect(view).toMatchObject({
    encoded: true,
    status: 'faulted',
    error: { type: 'OrderUndeliverable', cause: { type: 'AddressUndeliverable' } },
    incidents: [{ kind: 'failed-undo', error: { type: 'Frozen', status: 500 } }],
    pending: [],
  });
  expect(view.attempts.map(({ step }) => step)).toContain('RefundPayment');
  await expect.poll(() => keyless.list()).toMatchObject([{ errorType: 'OrderUndeliverable', needsAttention: true }]);
  const wrong = await world.open({
    workflows: [],
    steps: {},
    codec: aesGcmCodec(`k1:${Buffer.alloc(32).toString('base64')}`),
  });
  for (const engine of [keyless, wrong])
    for (const use of ['result', 'retry'])
      await expect(engine.run(run.id)[use]()).rejects.toMatchObject({ code: 'encoding' });
});
