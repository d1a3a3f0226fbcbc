import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';
import type { Namespace, ReflectionObject, Root, Service, Type } from 'protobufjs';
import { Failure, messageOf } from '../../../core/failure.ts';
import { suggestion } from '../../../core/suggest.ts';
import type { ConnectorContext } from '../../context.ts';
import { CODE_URL } from '../../package-files.ts';
import { Cache } from '../shared/cache.ts';
import {
  badDocument,
  cacheKey,
  MOST_DOCUMENTS,
  MOST_FILES,
  readText,
  referredTo,
  type DocumentSource,
} from '../shared/source.ts';
import { loadLibraries } from './libraries.ts';

export interface Method {
  /** `/package.Service/Method`. */
  path: string;
  request: Type;
  response: Type;
  streams: boolean;
}

/** Imports that protobufjs ships as files. It has the other well-known types built in. */
const SHIPPED = /^google\/(?:protobuf\/(?:api|descriptor|source_context|type)|api\/(?:annotations|http))\.proto$/;

/**
 * The root for imports: the folder above the package's folders if the path mirrors the package, or else the file's
 * folder.
 */
function importRoot(file: URL, packageName = ''): URL {
  const folder = new URL('.', file);
  const parts = packageName.split('.');
  return folder.pathname.endsWith(`/${parts.join('/')}/`) ? new URL('../'.repeat(parts.length), folder) : folder;
}

async function load(source: DocumentSource, step: ConnectorContext): Promise<Root> {
  const { protobuf } = await loadLibraries();
  const root = new protobuf.Root();
  let current = source;
  const parse = (text: string) => {
    const parsed = protobuf.parse(text, root);
    return { package: parsed.package, imports: [...(parsed.imports ?? []), ...(parsed.weakImports ?? [])] };
  };
  try {
    const { url, text } = await readText(source, step);
    const first = parse(text);
    const base = importRoot(url, first.package);
    const names = new Set(first.imports);
    // The loop goes on to what is added to the set.
    for (const name of names) {
      if (names.size >= MOST_FILES) throw badDocument(source, `is made of more than ${MOST_FILES} files`);
      const wellKnown = protobuf.common.get(name);
      if (wellKnown) {
        root.addJSON(wellKnown.nested!);
        continue;
      }
      current = SHIPPED.test(name)
        ? { kind: source.kind, url: pathToFileURL(createRequire(CODE_URL).resolve(`protobufjs/${name}`)) }
        : referredTo(name, base, source);
      for (const next of parse((await readText(current, step)).text).imports) names.add(next);
    }
    current = source;
    root.resolveAll();
    return root;
  } catch (error) {
    throw error instanceof Failure ? error : badDocument(current, `cannot be understood: ${messageOf(error)}`);
  }
}

const servicesIn = (space: ReflectionObject): Service[] =>
  'methodsArray' in space ? [space as Service] : ((space as Partial<Namespace>).nestedArray ?? []).flatMap(servicesIn);

const roots = new Cache<Root>('the proto file', MOST_DOCUMENTS);

/** Finds a service by its full name, or by its short name if that is unique. */
export async function findMethod(
  source: DocumentSource,
  serviceName: string,
  name: string,
  step: ConnectorContext,
): Promise<Method> {
  const services = servicesIn(await roots.get(cacheKey(source), step.signal, () => load(source, step)));
  const alike = services.filter((one) => one.name === serviceName);
  const service =
    services.find(({ fullName }) => fullName === `.${serviceName}`) ?? (alike.length === 1 ? alike[0] : undefined);
  if (!service) {
    const names = services.map(({ fullName }) => fullName.slice(1));
    throw badDocument(source, `has no service ${JSON.stringify(serviceName)}. It has: ${names.join(', ') || 'none'}`);
  }
  const method = service.methodsArray.find((one) => one.name === name);
  if (!method)
    throw badDocument(
      source,
      `has no method ${JSON.stringify(name)} in ${serviceName}${suggestion(name, Object.keys(service.methods))}`,
    );
  return {
    path: `/${service.fullName.slice(1)}/${name}`,
    request: method.resolvedRequestType!,
    response: method.resolvedResponseType!,
    streams: method.responseStream ?? false,
  };
}
