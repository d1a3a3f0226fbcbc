import { Failure } from 'unwind';

// A step may run twice, so hand `step.idempotencyKey` to the service that you call in place of these.

export async function chargePayment({ cents }, step) {
  console.error(`Charging ${cents} cents under the key ${step.idempotencyKey}`);
}

export async function refundPayment({ chargeKey }) {
  console.error(`Refunding the charge under the key ${chargeKey}, if there is one`);
}

export async function bookShipment({ address }) {
  if (address === 'nowhere') throw new Failure({ type: 'AddressUndeliverable', status: 422, retryable: false });
  return { shippedTo: address };
}
