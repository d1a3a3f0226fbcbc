import { Failure, messageOf } from '../../../core/failure.ts';
import type { ConnectorContext } from '../../context.ts';
import { Cache } from '../shared/cache.ts';
import { type ApiDocument, readDocument } from '../shared/references.ts';
import { badDocument, cacheKey, MOST_DOCUMENTS, type DocumentSource } from '../shared/source.ts';

/** No request depends on these members, which are most of a large document. */
const UNUSED = /^(?:schemas?|definitions|responses|examples?|callbacks|webhooks)$/;
/** The keys of these maps are names that an author chose, not keywords. */
const NAME_MAPS = /^(?:parameters|requestBodies|pathItems|securitySchemes|securityDefinitions|variables|encoding)$/;

const documents = new Cache<ApiDocument>('the OpenAPI document', MOST_DOCUMENTS);

export const cachedDocument = (source: DocumentSource, step: ConnectorContext): Promise<ApiDocument> =>
  documents.get(cacheKey(source), step.signal, () => load(source, step));

/** YAML reads an unquoted `swagger: 2.0` as a number. */
export const isVersion2 = ({ spec }: ApiDocument): boolean => spec.swagger === '2.0' || spec.swagger === 2;

async function load(source: DocumentSource, step: ConnectorContext): Promise<ApiDocument> {
  try {
    const document = await readDocument(source, (key, parent) => !UNUSED.test(key) || NAME_MAPS.test(parent), step);
    const { openapi } = document.spec;
    if (isVersion2(document) || (typeof openapi === 'string' && /^3\.[01]\.\d+$/.test(openapi))) return document;
    throw badDocument(document.source, 'is not OpenAPI 2.0, 3.0.x or 3.1.x');
  } catch (error) {
    throw error instanceof Failure ? error : badDocument(source, `cannot be understood: ${messageOf(error)}`);
  }
}
