import { unescape } from 'node:querystring';
import { isObject, type Json, type JsonObject, member } from '../../../core/json.ts';
import type { ConnectorContext } from '../../context.ts';
import { bundle } from '../shared/bundle.ts';
import { Cache } from '../shared/cache.ts';
import { badDocument, cacheKey, MOST_DOCUMENTS, type Source } from '../shared/source.ts';

/** No call depends on these, and their references may lead to files in other formats. */
const UNUSED = /^(?:payload|headers|schemas?|examples)$/;
const NAME_MAPS = /^(?:servers|channels|operations|messages|parameters|variables)$/;
const MOST_REFERENCES = 32;

const pointerPart = (part: string) => part.replaceAll('~1', '/').replaceAll('~0', '~');

/** What a JSON Pointer leads to. */
export const pointedAt = (root: Json | undefined, pointer: string): Json | undefined =>
  pointer
    .split('/')
    .slice(1)
    .reduce(
      (value, part) =>
        typeof value === 'object' && value ? member(value as JsonObject, pointerPart(part)) : undefined,
      root,
    );

export class AsyncApiDocument {
  constructor(
    readonly source: Source,
    readonly spec: JsonObject,
  ) {}

  get isVersion2(): boolean {
    return (this.spec.asyncapi as string).startsWith('2.');
  }

  /** The map that a value is or refers to. Anything else counts as an empty one. */
  map(value: Json | undefined, hops = 0): JsonObject {
    if (!isObject(value)) return {};
    const { $ref } = value;
    if (typeof $ref !== 'string') return value;
    const target = hops < MOST_REFERENCES ? pointedAt(this.spec, unescape($ref)) : undefined;
    if (target === undefined) throw badDocument(this.source, `has a broken $ref: ${$ref}`);
    return this.map(target, hops + 1);
  }

  /** An operation or a message, with what its traits add. In version 2 they override it, and in version 3 it them. */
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

async function load(source: Source, step: ConnectorContext): Promise<AsyncApiDocument> {
  const { spec } = await bundle(source, (key, parent) => !UNUSED.test(key) || NAME_MAPS.test(parent), step);
  if (typeof spec.asyncapi !== 'string' || !/^[23]\.\d+\.\d+$/.test(spec.asyncapi))
    throw badDocument(source, 'is not AsyncAPI 2.x.y or 3.x.y');
  return new AsyncApiDocument(source, spec);
}

const documents = new Cache<AsyncApiDocument>('the AsyncAPI document', MOST_DOCUMENTS);

export const cachedDocument = (source: Source, step: ConnectorContext): Promise<AsyncApiDocument> =>
  documents.get(cacheKey(source), step.signal, () => load(source, step));
