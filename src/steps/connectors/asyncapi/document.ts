import type { Json, JsonObject } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { Cache } from '../shared/cache.ts';
import { ApiDocument, readDocument } from '../shared/references.ts';
import { badDocument, cacheKey, MOST_DOCUMENTS, type DocumentSource } from '../shared/source.ts';

/** No call depends on these, and their references may lead to files in other formats. */
const UNUSED = /^(?:payload|headers|schemas?|examples)$/;
const NAME_MAPS = /^(?:servers|channels|operations|messages|parameters|variables)$/;

export class AsyncApiDocument extends ApiDocument {
  get isVersion2(): boolean {
    return (this.spec.asyncapi as string).startsWith('2.');
  }

  /** An operation or a message, merged with its traits. The traits win in version 2, and lose in version 3. */
  withTraits(value: Json | undefined): JsonObject {
    const own = this.map(value);
    const traits = [own.traits ?? []].flat().map((trait) => this.map(trait));
    const layers = this.isVersion2 ? [own, ...traits] : [...traits, own];
    const bindings: Record<string, JsonObject> = {};
    for (const [protocol, binding] of layers.flatMap((layer) => Object.entries(this.map(layer.bindings))))
      bindings[protocol] = { ...bindings[protocol], ...this.map(binding) };
    return { ...layers.reduce((merged, layer) => ({ ...merged, ...layer })), bindings };
  }
}

async function load(source: DocumentSource, step: ConnectorContext): Promise<AsyncApiDocument> {
  const { spec } = await readDocument(source, (key, parent) => !UNUSED.test(key) || NAME_MAPS.test(parent), step);
  if (typeof spec.asyncapi !== 'string' || !/^[23]\.\d+\.\d+$/.test(spec.asyncapi))
    throw badDocument(source, 'is not AsyncAPI 2.x.y or 3.x.y');
  return new AsyncApiDocument(source, spec);
}

const documents = new Cache<AsyncApiDocument>('the AsyncAPI document', MOST_DOCUMENTS);

export const cachedDocument = (source: DocumentSource, step: ConnectorContext): Promise<AsyncApiDocument> =>
  documents.get(cacheKey(source), step.signal, () => load(source, step));
