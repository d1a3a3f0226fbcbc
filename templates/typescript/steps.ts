import { Failure, type StepContext, type UndoFacts } from 'unwind';

// A step may run twice, so hand `step.idempotencyKey` to the service that you call in place of these.

export async function chargePayment({ cents }: { cents: number }, step: StepContext) {
  console.error(`Charging ${cents} cents under the key ${step.idempotencyKey}`);
}

export async function refundPayment({ idempotencyKey }: UndoFacts) {
  console.error(`Refunding the charge under the key ${idempotencyKey}, if there is one`);
}

export async function bookShipment({ address }: { address: string }) {
  if (address === 'nowhere') throw new Failure({ type: 'AddressUndeliverable', status: 422, retryable: false });
  return { shippedTo: address };
}
