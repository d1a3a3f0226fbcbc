import { z } from 'zod';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { nearest } from '../../core/suggest.ts';
import { anything, fields, input, list, map, openFields, output, text, textOrMap } from './shapes.ts';
import type { Site } from './site.ts';
import { looksLikeTask } from './task.ts';

const label = text.regex(
  /^[a-zA-Z0-9](?:[a-zA-Z0-9-]{0,61}[a-zA-Z0-9])?$/,
  'use up to 63 letters, digits and inner hyphens',
);
const version = text.regex(/^\d+\.\d+\.\d+(?:-[\w.-]+)?(?:\+[\w.-]+)?$/, 'write a version such as 1.0.0');

const documentShape = fields({
  dsl: version,
  namespace: label,
  name: label,
  version,
  title: text.optional(),
  summary: text.optional(),
  tags: map.optional(),
  metadata: z
    .looseObject({
      dataFlow: z.enum(['replace', 'accumulate']).optional(),
      onBug: z.enum(['fault', 'block']).optional(),
      runTags: map.optional(),
      lock: text.optional(),
    })
    .optional(),
});

const useShape = fields({
  authentications: map.optional(),
  errors: map.optional(),
  functions: map.optional(),
  retries: map.optional(),
  timeouts: map.optional(),
  secrets: z.array(text).optional(),
  dependencies: map.optional(),
  extensions: list.optional(),
  catalogs: map.optional(),
});

export const workflowShape = openFields({
  $schema: text.optional(),
  document: documentShape.optional(),
  use: useShape.optional(),
  input: input.optional(),
  do: anything,
  timeout: textOrMap.optional(),
  output: output.optional(),
  schedule: map.optional(),
  evaluate: fields({ language: text.optional(), mode: z.enum(['strict', 'loose']).optional() }).optional(),
});

export type WorkflowDocument = z.infer<typeof workflowShape> & {
  /** For a file that is just a map of names to tasks. */
  bareTasks?: [string, Json][];
};

function refuseOtherVersions(site: Site, source: JsonObject): void {
  const advice = 'Unwind runs DSL 1.0.x, in which a workflow has `document` and `do`';
  if ('specVersion' in source || Array.isArray(source.states)) {
    site
      .at('specVersion' in source ? 'specVersion' : 'states')
      .refuse(`this is a Serverless Workflow 0.8 (or older) definition. ${advice}`, true);
  }
  const dsl = isObject(source.document) ? source.document.dsl : undefined;
  if ((typeof dsl === 'string' || typeof dsl === 'number') && /^(?!1\.0\b)\d+\.\d+/.test(String(dsl))) {
    site.at('document', 'dsl').refuse(`this is a DSL ${dsl} definition. ${advice}`);
  }
}

function checkBareTasks(site: Site, source: JsonObject): WorkflowDocument {
  const isSetting = ([key, value]: [string, Json]) => key in workflowShape.shape && !looksLikeTask(value);
  const bareTasks = Object.entries(source).filter((entry) => !isSetting(entry));
  for (const [name] of bareTasks) {
    // JavaScript orders numeric keys first, so such a task would run out of order.
    if (/^\d+$/.test(name)) site.at(name).refuse('a task named by a number must be in a `do` list', true);
  }
  site.at(bareTasks[0]![0]).guideForm('a map of tasks in place of `do`');
  return {
    ...site.check(workflowShape, { ...Object.fromEntries(Object.entries(source).filter(isSetting)), do: [] }),
    bareTasks,
  };
}

/** Checks everything in a file except its tasks and the definitions in `use`. */
export function checkDocument(site: Site, source: Json): WorkflowDocument {
  if (!isObject(source))
    return site.refuse(source === null ? 'the file is empty' : 'a workflow is a map with `document` and `do`');
  refuseOtherVersions(site, source);
  const isBare = !('document' in source || 'do' in source) && Object.values(source).some(looksLikeTask);
  if (!isBare && !('do' in source) && !Object.keys(source).some((key) => nearest(key, ['do'])))
    site.refuse('`do`, the list of tasks, is missing');
  const checked: WorkflowDocument = isBare ? checkBareTasks(site, source) : site.check(workflowShape, source);
  if (!checked.document) site.guideForm('a file with no `document`');
  site.at('use').additions(checked.use ?? {}, 'dependencies');
  site.at('document', 'metadata').additions(checked.document?.metadata ?? {}, 'dataFlow', 'onBug', 'runTags', 'lock');
  return checked;
}

export function refuseUnsupported(site: Site, { evaluate }: WorkflowDocument): void {
  if ((evaluate?.language ?? 'jq') !== 'jq')
    site.attempt(() => site.at('evaluate', 'language').refuse('a language other than jq is not supported', true));
}
