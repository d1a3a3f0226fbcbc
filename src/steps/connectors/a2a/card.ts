import { z } from 'zod';
import type { ConnectorContext } from '../../context.ts';
import type { Endpoint } from '../authentication/policy.ts';
import { Cache } from '../shared/cache.ts';
import { badDocument, cacheKey, locate, MOST_DOCUMENTS, readSource, type DocumentSource } from '../shared/source.ts';

export interface Agent extends Endpoint {
  version: '0.3' | '1.0';
  tenant?: string;
}

const cardSchema = z.object({
  url: z.string().optional(),
  preferredTransport: z.string().default('JSONRPC'),
  additionalInterfaces: z.array(z.object({ url: z.string(), transport: z.string() })).default([]),
  // From A2A 1.0.
  supportedInterfaces: z
    .array(
      z.object({
        url: z.string(),
        protocolBinding: z.string(),
        protocolVersion: z.string().default('1.0'),
        tenant: z.string().optional(),
      }),
    )
    .default([]),
});

async function load(source: DocumentSource, step: ConnectorContext): Promise<Agent> {
  const card = cardSchema.safeParse((await readSource(source, step)).content).data;
  if (!card) throw badDocument(source, 'is not an agent card');
  const older = [
    ...(card.url ? [{ url: card.url, transport: card.preferredTransport }] : []),
    ...card.additionalInterfaces,
  ];
  const offered = [
    ...older.map(({ url, transport }) => ({
      url,
      protocolBinding: transport,
      protocolVersion: '0.3',
      tenant: undefined,
    })),
    ...card.supportedInterfaces,
  ];
  const speaking = (major: string) =>
    offered.find((one) => one.protocolBinding.toUpperCase() === 'JSONRPC' && one.protocolVersion.startsWith(major));
  const chosen = speaking('0.') ?? speaking('1.');
  if (!chosen) {
    const names = offered.map((one) => `${one.protocolBinding} ${one.protocolVersion}`).join(', ');
    throw badDocument(source, `offers no JSON-RPC interface of A2A 0.3 or 1.0. It offers: ${names || 'none'}`);
  }
  // A remote agent card could direct the credentials to any host. A local card is trusted, since the author wrote it.
  const isTrusted = source.url.protocol === 'file:' || URL.parse(chosen.url)?.origin === source.url.origin;
  return {
    uri: chosen.url,
    authentication: isTrusted ? source.authentication : undefined,
    version: chosen.protocolVersion.startsWith('0.') ? '0.3' : '1.0',
    tenant: chosen.tenant,
  };
}

const agents = new Cache<Agent>('the agent card', MOST_DOCUMENTS);

export function agentOnCard(endpoint: Endpoint, step: ConnectorContext): Promise<Agent> {
  const source = locate('agent card', endpoint, step);
  return agents.get(cacheKey(source), step.signal, () => load(source, step));
}
