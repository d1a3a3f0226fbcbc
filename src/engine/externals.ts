import { randomUUID } from 'node:crypto';
import { noAttempts } from '../core/attempts.ts';
import { messageOf } from '../core/failure.ts';
import type { StepRequest } from '../core/host.ts';
import { stringifyJson } from '../core/json-text.ts';
import type { Json } from '../core/json.ts';
import { shownUrl } from '../dsl/compile/external.ts';
import type { MissingResource } from '../dsl/compile/site.ts';
import { DefinitionError } from '../dsl/diagnostic.ts';
import { loadTimeActivation } from '../dsl/interpret/activation.ts';
import { readWorkflow, type ReadWorkflowOptions, type WorkflowFile } from '../dsl/read/index.ts';
import { DEFINITION_LIMIT, parseFile } from '../dsl/read/parse.ts';
import { Attempt } from '../steps/attempt.ts';
import { endpointSchema } from '../steps/connectors/authentication/policy.ts';
import { parseInput } from '../steps/connectors/http/input.ts';
import { locate, MOST_FILES, readText } from '../steps/connectors/shared/source.ts';
import { type SecretProvider, Secrets, secretsFromEnvironment } from '../steps/secrets.ts';

const TIME_TO_READ = 30_000;

/** How the functions and schemas that a workflow file names are read. */
export interface ReadResourceOptions {
  secrets?: SecretProvider;
  /** Reads local files only. Remote resources are left unchecked, and the workflow cannot be run. */
  offline?: boolean;
}

/** Downloads a resource as a step's attempt, in order to reuse the attempt's secrets, masking and timeout. */
async function download(
  { kind, url, authentication, site }: MissingResource,
  provider: SecretProvider,
): Promise<string> {
  const { settings } = site.file;
  const task = loadTimeActivation(settings, randomUUID(), Date.now());
  const request: StepRequest = {
    id: url,
    task: url,
    step: kind,
    input: { uri: url, authentication: authentication?.(null, task) ?? null },
    keySeed: url,
    policy: { readOnly: true, attemptTimeout: TIME_TO_READ },
    secrets: authentication && { names: settings.secrets, tag: task.secretTag },
  };
  let text = '';
  const result = await new Attempt({
    run: async (input, step) => {
      ({ text } = await readText(locate(kind, parseInput(endpointSchema, input, 'endpoint'), step), step));
    },
    runId: '',
    request,
    policy: request.policy,
    attempts: noAttempts(request, Date.now()),
    now: Date.now(),
    secrets: new Secrets(provider),
    onHeartbeat() {},
  }).make();
  if ('output' in result) return text;
  const { detail = '' } = result.error;
  throw new Error(
    detail.startsWith(`the ${kind} `) ? detail : `the ${kind} ${shownUrl(url)} cannot be loaded: ${detail}`,
  );
}

function problemOf(error: unknown): string {
  if (!(error instanceof DefinitionError)) return messageOf(error);
  const { file, line, column, message } = error.diagnostics[0]!;
  return `in ${file}:${line}:${column}: ${message}`;
}

/** Reads the resources that a workflow file refers to, recursively, until the whole definition can be pinned. */
export async function readWithExternals(
  first: WorkflowFile,
  text: string,
  options: ReadWorkflowOptions,
  { secrets = secretsFromEnvironment, offline }: ReadResourceOptions,
): Promise<WorkflowFile> {
  const resources = new Map<string, Json>();
  const unreadable: Record<string, string> = {};
  const room = { files: MOST_FILES, bytes: DEFINITION_LIMIT };

  async function read(wanted: MissingResource): Promise<void> {
    const tooMuch = `a workflow may bring in ${MOST_FILES} files, of ${DEFINITION_LIMIT} bytes in all`;
    if (--room.files < 0) throw new Error(tooMuch);
    const { value } = parseFile(await download(wanted, secrets), shownUrl(wanted.url));
    room.bytes -= Buffer.byteLength(stringifyJson(value));
    if (room.bytes < 0) throw new Error(tooMuch);
    resources.set(wanted.url, value);
  }

  for (let file = first; ;) {
    const wanted = file.wanted.filter(({ url }) => !offline || url.startsWith('file:'));
    if (wanted.length === 0) return file;
    const distinct = [...new Map(wanted.map((one) => [one.url, one])).values()];
    await Promise.all(
      distinct.map((one) => read(one).catch((error: unknown) => (unreadable[one.url] = problemOf(error)))),
    );
    // In a fixed order, since a definition is known by its hash.
    const sorted = [...resources].sort(([one], [other]) => (one < other ? -1 : 1));
    file = readWorkflow(text, { ...options, resources: Object.fromEntries(sorted), unreadable });
  }
}
