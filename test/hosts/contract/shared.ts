import { expect } from 'vitest';
import { file } from '../../support/engine.ts';
import { eventually } from '../../support/eventually.ts';

export const saga = ({ charge = '', chargeUndo = '', ship = '' } = {}) =>
  file(`
do:
  - reserve: { call: reserve, undo: [ { release: { call: release } } ] }
  - charge:
      call: charge
      undo: { do: [ { refund: { call: refund, with: '\${ { payment: ., key: $undo.idempotencyKey } }' } } ], ${chargeUndo} }
      ${charge}
  - ship: { call: ship, ${ship} }`);

export const sagaReplies = (replies = {}) => ({
  reserve: [],
  release: [],
  charge: ['pay-1'],
  refund: [],
  ship: ['track-1'],
  ...replies,
});

export const failureOf = (run) =>
  run.result().then(
    (output) => expect.unreachable(`the run completed with ${JSON.stringify(output)}`),
    (error) => error,
  );

/** The run's view, once it matches. */
export async function shown(run, expected) {
  let view;
  await eventually(async () => (view = await run.show())).toMatchObject(expected);
  return view;
}
