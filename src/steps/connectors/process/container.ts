import { z } from 'zod';
import { Failure, standardFailure } from '../../../core/failure.ts';
import { isObject } from '../../../core/json.ts';
import type { Connector, ConnectorContext } from '../../context.ts';
import { misconfigured, parseInput } from '../http/input.ts';
import { exitFailure, resultOf, runToEnd } from './finish.ts';
import { textArgument, processMembers, shellArguments } from './input.ts';
import { INHERITED, startDetached, variablesLike } from './start.ts';

const mappings = z.record(z.string(), textArgument).default({});

const containerSchema = z.strictObject({
  image: z.string().regex(/^\w[\w.:/@[\]-]*$/, 'expected the name of an image'),
  name: z.string().regex(/^[a-zA-Z0-9][\w.-]*$/, 'expected letters, digits, _, . and -'),
  command: z.string().optional(),
  ports: mappings,
  volumes: mappings,
  pullPolicy: z.enum(['ifNotPresent', 'always', 'never']).default('ifNotPresent'),
  /** Milliseconds from the container's exit to its removal. Absent for a container that is kept. */
  removeAfter: z.number().optional(),
  ...processMembers,
});
type ContainerOptions = z.infer<typeof containerSchema>;

/** The variables that tell the docker or podman client where its engine is. */
const CLIENT_SETTINGS = /^(DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY)|CONTAINER_(HOST|CONNECTION)|XDG_\w+)$/;
const AFFECTS_CLIENT = /^(DOCKER|CONTAINERS?|PODMAN|REGISTRY|XDG|LD|DYLD|SSL|SSH)_|^GO[A-Z]+$|_PROXY$|\*$/i;
/** The exit status with which docker and podman report their own failures. */
const ENGINE_FAILED = 125;
const CLEANUP_TIMEOUT = 30_000;

const labelOf = (step: ConnectorContext) => `unwind.key=${step.idempotencyKey}`;

function commandOf({ image, command, arguments: args }: ContainerOptions): string[] {
  if (command === undefined) return [image, ...args];
  // Plain words need no shell, which an image may lack.
  if (!/^\w[\w./-]*( [\w./=:,@%+ -]*)?$|^[./][\w./=:,@%+ -]*$/.test(command.trim()))
    return ['--entrypoint=/bin/sh', image, ...shellArguments(command, args)];
  const [program, ...words] = command.trim().split(/ +/);
  return [`--entrypoint=${program}`, image, ...words, ...args];
}

/**
 * Passes the container's variables through the client's environment, hidden from `ps`, except those that would affect
 * the client.
 */
function runCommand(program: string, container: ContainerOptions, step: ConnectorContext) {
  const { name, pullPolicy, ports, volumes, removeAfter, stdin } = container;
  const variables = Object.entries({ UNWIND_IDEMPOTENCY_KEY: step.idempotencyKey, ...container.environment });
  const isInline = (variable: string) => INHERITED.test(variable) || AFFECTS_CLIENT.test(variable);
  const args = [
    'run',
    `--name=${name}`,
    `--label=${labelOf(step)}`,
    `--pull=${pullPolicy === 'ifNotPresent' ? 'missing' : pullPolicy}`,
    ...(removeAfter === 0 ? ['--rm'] : []),
    ...(stdin === '' ? (container.await ? [] : ['--detach']) : ['--interactive']),
    ...Object.entries(ports).map(([outer, inner]) => `--publish=${outer}:${inner}`),
    ...Object.entries(volumes).map(([outer, inner]) => `--volume=${outer}:${inner}`),
    ...variables.map(([variable, value]) => `--env=${variable}${isInline(variable) ? `=${value}` : ''}`),
    ...commandOf(container),
  ];
  const passed = Object.fromEntries(variables.filter(([variable]) => !isInline(variable)));
  return { program, args, environment: { ...passed, ...variablesLike(CLIENT_SETTINGS) } };
}

async function ask(program: string, args: string[], step: ConnectorContext, signal = step.signal): Promise<string> {
  const command = { program, args, environment: variablesLike(CLIENT_SETTINGS) };
  const finished = await runToEnd(command, { returns: 'stdout' }, { signal, heartbeat() {} });
  if (finished.code !== 0) throw exitFailure(`${program} ${args[0]}`, finished, step.mask);
  return finished.stdout;
}

/** Finds containers by the step's idempotency key, since an unrelated container may have the same name. */
async function endContainers(program: string, how: string[], step: ConnectorContext, signal?: AbortSignal) {
  const listed = await ask(program, ['ps', '--all', '--quiet', `--filter=label=${labelOf(step)}`], step, signal);
  const ids = listed.split(/\s+/).filter(Boolean);
  if (ids.length > 0) await ask(program, [...how, ...ids], step, signal);
}

/**
 * Finds docker or podman, and removes any container from an earlier attempt, which may still be running under the name.
 */
async function prepareEngine(step: ConnectorContext): Promise<string> {
  for (const program of ['docker', 'podman']) {
    try {
      await endContainers(program, ['rm', '--force'], step);
      return program;
    } catch (error) {
      if (!(error instanceof Failure && isObject(error.data) && error.data.reason === 'ENOENT')) throw error;
    }
  }
  throw misconfigured('run.container needs docker or podman on PATH');
}

// The first sleep gives a detached container time to appear.
const REMOVE_LATER = `find() { "$1" ps --all --quiet --filter="label=$2"; }
id=$(find "$@"); [ -n "$id" ] || { sleep "$3"; id=$(find "$@"); }
"$1" wait $id && sleep "$3" && "$1" rm $id`;

/** Removes the container from a detached process, which can outlive the run and Unwind. */
function removeLater(program: string, milliseconds: number, step: ConnectorContext): Promise<void> {
  const args = ['-c', REMOVE_LATER, 'unwind-cleanup', program, labelOf(step), String(Math.ceil(milliseconds / 1000))];
  return startDetached({ program: '/bin/sh', args, environment: variablesLike(CLIENT_SETTINGS) });
}

/** One attempt of `run.container`. */
export const runContainer: Connector = async (given, step) => {
  const container = parseInput(containerSchema, given, 'run.container');
  const { stdin, removeAfter, await: waits } = container;
  const program = await prepareEngine(step);
  const returns = waits ? container.return : 'none';
  try {
    const command = runCommand(program, container, step);
    // With --detach the client would not forward stdin, so the client stays attached and runs in the background.
    if (!waits && stdin !== '') return await startDetached(command, stdin, step.signal).then(() => null);
    const finished = await runToEnd(command, { stdin, returns }, step);
    if (finished.code !== ENGINE_FAILED) return resultOf(finished, returns, step);
    const { detail, data } = exitFailure(`${program} run`, finished, step.mask);
    // The client may have lost its connection to the engine while the container was running.
    throw standardFailure('runtime', detail!, { data, outcomeUnknown: /waiting for container|EOF/i.test(detail!) });
  } catch (error) {
    // The container belongs to the engine, and outlives its client.
    if (error instanceof Failure && error.outcomeUnknown)
      await endContainers(program, ['kill'], step, AbortSignal.timeout(CLEANUP_TIMEOUT)).catch(() => {});
    throw error;
  } finally {
    if (removeAfter) await removeLater(program, removeAfter, step).catch(() => {});
  }
};
