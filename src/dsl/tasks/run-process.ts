import { z } from 'zod';
import { toMilliseconds } from '../../core/duration.ts';
import { isObject, type Json, type JsonObject } from '../../core/json.ts';
import { keyOf } from '../../core/keys.ts';
import { suggestion } from '../../core/suggest.ts';
import { compileEndpoint } from '../compile/endpoint.ts';
import { compileExpression, compileTemplate, compileTimed, FOR_STEP, type Value } from '../compile/expression.ts';
import { anything, duration, expression, fields, list, map, resourceShape, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import { expressionIn } from '../read/expression-text.ts';

// Shapes are built on first use, so that a file with no `run` starts no slower for them.
const data = () => ({
  stdin: anything.optional(),
  arguments: z.union([list, map, expression]).optional(),
  environment: z.union([map, expression]).optional(),
});

const shell = z.lazy(() => fields({ command: text, ...data() }));

const script = z.lazy(() =>
  fields({ language: text, code: text.optional(), source: resourceShape.optional(), ...data() }).refine(
    ({ code, source }) => (code === undefined) !== (source === undefined),
    'give one of `code` and `source`',
  ),
);

const container = z.lazy(() =>
  fields({
    image: text,
    name: text.optional(),
    command: text.optional(),
    ports: map.optional(),
    volumes: map.optional(),
    lifetime: fields({ cleanup: z.enum(['always', 'never', 'eventually']), after: duration.optional() })
      .refine(({ cleanup, after }) => cleanup !== 'eventually' || after !== undefined, '`eventually` needs `after`')
      .optional(),
    pullPolicy: z.enum(['ifNotPresent', 'always', 'never']).optional(),
    ...data(),
  }),
);

export const processShapes = { shell, script, container };

/** The members that need their own compilation, by name. */
type Parts = Record<string, Value>;

const LANGUAGES = new Map([
  ['js', 'js'],
  ['javascript', 'js'],
  ['python', 'python'],
]);
const AS_DATA = 'pass data in `arguments`, `environment` or `stdin`';

/** Shell and JavaScript use `${ }` themselves, so code is taken literally unless all of it is one expression. */
function compileCode(site: Site, code: string): Value {
  if (expressionIn(code) === undefined) {
    if (/\$\{\s*\.\w/.test(code))
      site.report('warning', `\${ } inside a command or script is not evaluated: ${AS_DATA}`);
    return () => code;
  }
  if (!code.includes('@sh')) site.report('warning', `what this expression gives is run as code: ${AS_DATA}`);
  return compileExpression(site, code, FOR_STEP);
}

function scriptParts(site: Site, { language: written, code, source }: z.infer<typeof script>): Parts {
  const language = LANGUAGES.get(written.toLowerCase());
  if (!language)
    return site
      .at('language')
      .refuse(`a script is in js or python, so run this one in a container${suggestion(written, LANGUAGES.keys())}`);
  return {
    language: () => language,
    ...(source
      ? { source: compileEndpoint(site.at('source', 'endpoint'), source.endpoint).endpoint }
      : { code: compileCode(site.at('code'), code!) }),
  };
}

/** As the standard recommends: `{workflow}-{uuid}.{namespace}-{task}`. */
function containerName(site: Site, task: string): Value {
  const { source } = site.file.settings.pinned;
  const { namespace } = (isObject(source) && isObject(source.document) ? source.document : {}) as {
    namespace?: string;
  };
  return (_, { key, context }) =>
    `${context.origin.info.workflow}-${keyOf(key.seed)}.${namespace ?? 'default'}-${task}`
      .replace(/[^\w.-]/g, '-')
      .replace(/^[_.-]+/, '');
}

function containerParts(site: Site, { name, command, lifetime }: z.infer<typeof container>, task: string): Parts {
  const parts: Parts = name === undefined ? { name: containerName(site, task) } : {};
  if (command !== undefined) parts.command = compileCode(site.at('command'), command);
  if (lifetime?.cleanup === 'always') parts.removeAfter = () => 0;
  if (lifetime?.cleanup === 'eventually')
    parts.removeAfter = compileTimed(site.at('lifetime', 'after'), lifetime.after, toMilliseconds);
  return parts;
}

type Processes = { [Kind in keyof typeof processShapes]?: z.infer<(typeof processShapes)[Kind]> };

/** The input of the step that runs a shell command, a script or a container. */
export function compileProcess(
  outer: Site,
  run: Processes & { await?: boolean; return?: string },
  task: string,
): { kind: string; input: Value } {
  const kind = run.shell ? 'shell' : run.script ? 'script' : 'container';
  const site = outer.at(kind);
  site.needsProcesses();
  if (isObject(run[kind]!.arguments))
    site.at('arguments').report('portability', 'in DSL 1.0.3, `arguments` is a list', true);
  const parts: Parts = run.shell
    ? { command: compileCode(site.at('command'), run.shell.command) }
    : run.script
      ? scriptParts(site, run.script)
      : containerParts(site, run.container!, task);
  for (const [key, value] of Object.entries(run[kind] as JsonObject)) {
    if (key !== 'lifetime') parts[key] ??= compileTemplate(site.at(key), value, FOR_STEP);
  }
  const members = Object.entries(parts);
  const how: Json = { await: run.await ?? true, return: run.return ?? 'stdout' };
  return {
    kind,
    input: (input, active) => ({
      ...Object.fromEntries(members.map(([key, value]) => [key, value(input, active)])),
      ...how,
    }),
  };
}
