import { defineStep, Failure, type Problem, type StepContext, type UndoFacts } from 'unwind';

export interface Order {
  orderId: string;
  sku: string;
  quantity: number;
  cents: number;
  card: string;
  address: string;
  /** Where the shop's services are, if not at serve.js's default. */
  services?: string;
}

async function post<Reply>(order: Order, path: string, body: object, step: StepContext): Promise<Reply> {
  const response = await fetch(`${order.services ?? 'http://127.0.0.1:8417'}${path}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'idempotency-key': step.idempotencyKey },
    body: JSON.stringify(body),
    signal: step.signal,
  });
  if (response.ok) return (await response.json()) as Reply;
  const { type, title } = (await response.json()) as Problem;
  const { status } = response;
  throw new Failure({ type, title, status, retryable: status === 408 || status === 429 || status >= 500 });
}

const policy = {
  timeout: { attempt: '30s', after: '10m' },
  retry: { delay: '250ms', backoff: { exponential: { max: '10s' } } },
};

export const reserveStock = defineStep(policy, (order: Order, step) => {
  const { orderId, sku, quantity } = order;
  return post<{ reservationId: string }>(order, '/stock/reservations', { orderId, sku, quantity }, step);
});

export const chargePayment = defineStep(policy, (order: Order, step) => {
  const { orderId, cents, card } = order;
  return post<{ paymentId: string }>(order, '/payments/charges', { orderId, cents, card }, step);
});

export const bookShipment = defineStep(policy, (order: Order, step) => {
  const { orderId, address } = order;
  return post<{ trackingId: string }>(order, '/shipping/shipments', { orderId, address }, step);
});

/** An undo names its effect by that request's key, which is known without a reply. It is retried without limit. */
const undoAt =
  (path: string) =>
  ({ input, idempotencyKey }: UndoFacts<Order>, step: StepContext) =>
    post<{ undone: boolean }>(input, path, { key: idempotencyKey }, step);

export const releaseStock = undoAt('/stock/releases');
export const refundPayment = undoAt('/payments/refunds');
export const cancelShipment = undoAt('/shipping/cancellations');
