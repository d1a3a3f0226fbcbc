// A client for the payment provider. In your application this is the provider's SDK.

import { createHmac } from 'node:crypto';

export type Amount = { account: string; cents: number };
/** A charge takes money from the account. A refund or a transfer gives money to it. */
export type Movement = Amount & { kind: 'charge' | 'refund' | 'transfer' };
export type Payment = Movement & { id: string };

export interface Provider {
  /** Moves the money, or gives the payment that this key has already made. */
  create(key: string, movement: Movement, signal?: AbortSignal): Promise<Payment>;
  find(key: string, signal?: AbortSignal): Promise<Payment | null>;
}

export class ProviderError extends Error {
  constructor(readonly status: number) {
    super(`the provider answered ${status}`);
  }
}

export const signatureOf = (body: string | Buffer, secret: string) =>
  createHmac('sha256', secret).update(body).digest('hex');

export function connectProvider(url: string): Provider {
  async function request<Reply>(key: string, options: RequestInit) {
    const response = await fetch(`${url}/payments/${encodeURIComponent(key)}`, options);
    if (!response.ok) throw new ProviderError(response.status);
    return (await response.json()) as Reply;
  }
  const headers = { 'content-type': 'application/json' };
  return {
    create: (key, movement, signal) => request(key, { method: 'PUT', headers, body: JSON.stringify(movement), signal }),
    find: (key, signal) => request(key, { signal }),
  };
}
