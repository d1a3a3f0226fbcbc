import type { z } from 'zod';
import type { Json, JsonObject } from '../../core/json.ts';
import { a2aShape } from '../calls/a2a.ts';
import { asyncApiShape } from '../calls/asyncapi.ts';
import { grpcShape } from '../calls/grpc.ts';
import { httpShape, openApiShape } from '../calls/http.ts';
import { mcpShape } from '../calls/mcp.ts';
import { SCHEME_SHAPES, tlsShape } from '../compile/authentication.ts';
import { catalogShape } from '../compile/catalog.ts';
import { workflowShape } from '../compile/document.ts';
import { endpointShape } from '../compile/endpoint.ts';
import { extensionShape } from '../compile/extensions.ts';
import { dependencyShape, retryShape, timeoutShape } from '../compile/policies.ts';
import { reconcileShape } from '../compile/reconcile.ts';
import { duration, fields, input, output, resourceShape, text } from '../compile/shapes.ts';
import { undoShape } from '../compile/undo.ts';
import { iteratorShape } from '../events/iterator.ts';
import { scheduleShape } from '../events/schedule.ts';
import { strategyShape } from '../events/strategy.ts';
import { callShape } from '../tasks/call.ts';
import { catchShape, handlerShape } from '../tasks/catch.ts';
import { doShape } from '../tasks/do.ts';
import { emitShape } from '../tasks/emit.ts';
import { filterShape } from '../tasks/event-filter.ts';
import { forShape } from '../tasks/for.ts';
import { forkShape } from '../tasks/fork.ts';
import { listenShape } from '../tasks/listen.ts';
import { errorShape, raiseShape } from '../tasks/raise.ts';
import { runShape } from '../tasks/run.ts';
import { setShape } from '../tasks/set.ts';
import { caseShape, switchShape } from '../tasks/switch.ts';
import { tryShape } from '../tasks/try.ts';
import { untilShape, waitShape } from '../tasks/wait.ts';
import { cases, either, fromShape, listOf, mapOf, named, namedList, ref, TEXT } from './parts.ts';

const TASKS = ref('tasks');
const ENDPOINT = ref('endpoint');
const RESOURCE = ref('resource');
const AUTHENTICATION = named('authentication');
const RECONCILE = either(TEXT, fromShape(reconcileShape, { retry: named('retry') }));
const OUTGOING = { output: ref('output'), export: ref('output') };
const HANDLING = { retry: named('retry'), do: TASKS, export: ref('output') };

const taskFrom = (shape: z.ZodType, deeper: Record<string, Json> = {}) =>
  fromShape(shape, {
    input: ref('input'),
    ...OUTGOING,
    timeout: named('timeout'),
    undo: either(TASKS, ref('undo'), { const: false }),
    ...deeper,
  });

function call(): JsonObject {
  const builtIn = {
    http: fromShape(httpShape, { endpoint: ENDPOINT }),
    openapi: fromShape(openApiShape, { document: RESOURCE, authentication: AUTHENTICATION }),
    grpc: fromShape(grpcShape, { proto: RESOURCE, 'service.authentication': AUTHENTICATION }),
    asyncapi: fromShape(asyncApiShape, {
      document: RESOURCE,
      authentication: AUTHENTICATION,
      'subscription.foreach': ref('foreach'),
    }),
    mcp: fromShape(mcpShape, { 'transport.http.endpoint': ENDPOINT }),
    a2a: fromShape(a2aShape, { agentCard: RESOURCE, server: ENDPOINT }),
  };
  const byName = Object.entries(builtIn).map(([name, schema]): [Json, Json] => [
    { properties: { call: { const: name } } },
    { required: ['with'], properties: { with: schema } },
  ]);
  const name = { ...TEXT, examples: Object.keys(builtIn) };
  return {
    ...taskFrom(callShape, { call: name, reconcile: RECONCILE, retry: named('retry') }),
    allOf: [cases(byName, true)],
  };
}

/** `for` comes before `do`, which it has too. */
const taskKinds = (): Record<string, JsonObject> => ({
  call: call(),
  for: taskFrom(forShape, { do: TASKS }),
  try: taskFrom(tryShape, { try: either(TASKS, ref('task')), catch: ref('catch') }),
  fork: taskFrom(forkShape, { 'fork.branches': TASKS }),
  switch: taskFrom(switchShape, { switch: { ...namedList(fromShape(caseShape)), minItems: 1 } }),
  set: taskFrom(setShape),
  raise: taskFrom(raiseShape, { 'raise.error': named('error') }),
  wait: taskFrom(waitShape, { wait: either(fromShape(duration), fromShape(untilShape)) }),
  emit: taskFrom(emitShape),
  listen: taskFrom(listenShape, { 'listen.to': ref('events'), foreach: ref('foreach') }),
  run: taskFrom(runShape, { reconcile: RECONCILE, retry: named('retry'), 'run.script.source': RESOURCE }),
  do: taskFrom(doShape, { do: TASKS }),
});

function task(): JsonObject {
  const kinds = Object.entries(taskKinds());
  const ofNoKind = {
    properties: Object.fromEntries(kinds.map(([kind]) => [kind, {}])),
    anyOf: kinds.map(([kind]) => ({ required: [kind] })),
  };
  return {
    type: 'object',
    allOf: [
      cases(
        kinds.map(([kind, schema]) => [{ required: [kind] }, schema]),
        ofNoKind,
      ),
    ],
  };
}

function authentication(): JsonObject {
  const fromSecret = fromShape(fields({ use: text }));
  const schemes = Object.entries({ ...SCHEME_SHAPES, tls: tlsShape }).map(
    ([name, shape]) => [name, either(fromShape(shape), fromSecret)] as const,
  );
  const properties = { use: TEXT, ...Object.fromEntries(schemes) };
  // Only `tls` may stand beside a scheme.
  const count = {
    if: { required: ['tls'], not: { required: ['use'] } },
    then: { maxProperties: 2 },
    else: { maxProperties: 1 },
  };
  return { type: 'object', properties, additionalProperties: false, minProperties: 1, ...count };
}

function definitions(): JsonObject {
  const filter = ref('eventFilter');
  const filters = { one: filter, any: listOf(filter), all: listOf(filter) };
  return {
    task: task(),
    tasks: namedList(ref('task')),
    input: fromShape(input, { 'schema.resource': RESOURCE }),
    output: fromShape(output, { 'schema.resource': RESOURCE }),
    undo: fromShape(undoShape, { do: TASKS }),
    catch: fromShape(catchShape, { ...HANDLING, 'errors.one': listOf(fromShape(handlerShape, HANDLING)) }),
    error: fromShape(errorShape),
    retry: fromShape(retryShape),
    timeout: fromShape(timeoutShape),
    authentication: authentication(),
    endpoint: either(TEXT, fromShape(endpointShape.options[1], { authentication: AUTHENTICATION })),
    resource: fromShape(resourceShape, { endpoint: ENDPOINT }),
    eventFilter: fromShape(filterShape),
    events: fromShape(strategyShape, {
      ...filters,
      until: either(TEXT, fromShape(strategyShape, { ...filters, until: false })),
    }),
    foreach: fromShape(iteratorShape, { do: TASKS, ...OUTGOING }),
  };
}

/** A JSON Schema of workflow files, for editors. It knows their shape, and leaves the rest to `unwind validate`. */
export function languageSchema(): JsonObject {
  const workflow = fromShape(workflowShape, {
    do: TASKS,
    input: ref('input'),
    output: ref('output'),
    timeout: named('timeout'),
    schedule: fromShape(scheduleShape, { on: ref('events') }),
    'use.authentications': mapOf(ref('authentication')),
    'use.catalogs': mapOf(fromShape(catalogShape, { endpoint: ENDPOINT })),
    'use.dependencies': mapOf(fromShape(dependencyShape)),
    'use.errors': mapOf(ref('error')),
    'use.extensions': namedList(fromShape(extensionShape, { before: TASKS, after: TASKS })),
    'use.functions': mapOf(ref('task')),
    'use.retries': mapOf(ref('retry')),
    'use.timeouts': mapOf(ref('timeout')),
  });
  // With neither `document` nor `do`, the file is a map of tasks, with any of the settings among them.
  const settings = Object.entries(workflow.properties as JsonObject).map(
    ([key, schema]) => [key, either(schema, ref('task'))] as const,
  );
  const bare = { ...mapOf(ref('task')), properties: Object.fromEntries(settings), minProperties: 1 };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'Unwind workflow',
    description: 'A workflow in the Serverless Workflow DSL 1.0, with what Unwind adds',
    type: 'object',
    allOf: [cases([[either({ required: ['document'] }, { required: ['do'] }), workflow]], bare)],
    definitions: definitions(),
  };
}
