// A payment provider in memory. Its ledger is the truth about the money.

import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import express from 'express';
import { type Movement, type Payment, type Provider, ProviderError, signatureOf } from './provider.ts';

export class FakeProvider implements Provider {
  /** Every payment, by its idempotency key. */
  readonly ledger = new Map<string, Payment>();
  /** Payments from and to these accounts are declined. */
  readonly frozen = new Set<string>();

  async create(key: string, { kind, account, cents }: Movement) {
    const known = this.ledger.get(key);
    if (known && (known.kind !== kind || known.account !== account || known.cents !== cents))
      throw new ProviderError(409);
    if (known) return known;
    if (this.frozen.has(account)) throw new ProviderError(402);
    const payment = { id: `pay-${this.ledger.size + 1}`, kind, account, cents };
    this.ledger.set(key, payment);
    return payment;
  }

  async find(key: string) {
    return this.ledger.get(key) ?? null;
  }

  /** What each account has gained or lost. */
  balances() {
    const balances: Record<string, number> = {};
    for (const { kind, account, cents } of this.ledger.values())
      balances[account] = (balances[account] ?? 0) + (kind === 'charge' ? -cents : cents);
    return balances;
  }
}

interface ApiOptions {
  /** Is awaited before a charge is answered. */
  onCharge(payment: Payment): Promise<unknown>;
  /** Payments from and to these accounts are made, and then the connection is cut. */
  unanswered: string[];
}

/** Serves the provider's HTTP API on loopback. */
export async function serveProvider(provider: Provider, { onCharge, unanswered }: ApiOptions) {
  const server = express()
    .get('/payments/:key', async (request, response) => {
      response.json(await provider.find(request.params.key));
    })
    .put('/payments/:key', express.json(), async (request, response) => {
      try {
        const payment = await provider.create(request.params.key, request.body);
        if (payment.kind === 'charge') await onCharge(payment);
        if (unanswered.includes(payment.account)) response.destroy();
        else response.json(payment);
      } catch (error) {
        response.sendStatus(error instanceof ProviderError ? error.status : 500);
      }
    })
    .listen(0, '127.0.0.1');
  await once(server, 'listening');
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close: () => server.close() };
}

/** Tells the application at `url` that a charge has cleared. */
export function sendWebhook(url: string, secret: string, payment: Payment) {
  const body = JSON.stringify({ id: `event-${payment.id}`, type: 'payment.cleared', data: { paymentId: payment.id } });
  const headers = { 'content-type': 'application/json', signature: signatureOf(body, secret) };
  return fetch(`${url}/webhooks/payments`, { method: 'POST', headers, body });
}
