import { z } from 'zod';
import { Failure, standardFailure } from '../../../core/failure.ts';
import { isObject } from '../../../core/json.ts';
import type { Connector, ConnectorContext } from '../../context.ts';
import { misconfigured, parseInput } from '../http/input.ts';
import { exitFailure, resultOf, runToEnd } from './finish.ts';
import { datum, processMembers, shellArguments } from './input.ts';
import { INHERITED, startAndLeave, variablesLike } from './start.ts';

const mappings = z.record(z.string(), datum).default({});

const containerSchema = z.strictObject({
  image: z.string().regex(/^\w[\w.:/@[\]-]*$/, 'expected the name of an image'),
  name: z.string().regex(/^[a-zA-Z0-9][\w.-]*$/, 'expected letters, digits, _, . and -'),
  command: z.string().optional(),
  ports: mappings,
  volumes: mappings,
  pullPolicy: z.enum(['ifNotPresent', 'always', 'never']).default('ifNotPresent'),
  /** In milliseconds from its end. Absent for a container that is kept. */
  removeAfter: z.number().optional(),
  ...processMembers,
});
type Container = z.infer<typeof containerSchema>;

/** What tells the client where its engine is. */
const CLIENT_SETTINGS = /^(DOCKER_(HOST|CONTEXT|CONFIG|CERT_PATH|TLS_VERIFY)|CONTAINER_(HOST|CONNECTION)|XDG_\w+)$/;
const AFFECTS_CLIENT = /^(DOCKER|CONTAINERS?|PODMAN|REGISTRY|XDG|LD|DYLD|SSL|SSH)_|^GO[A-Z]+$|_PROXY$|\*$/i;
/** The status with which both clients report a failure of their own. */
const ENGINE_FAILED = 125;
const TIME_TO_TIDY = 30_000;

const labelOf = (step: ConnectorContext) => `unwind.key=${step.idempotencyKey}`;

function commandOf({ image, command, arguments: args }: Container): string[] {
  if (command === undefined) return [image, ...args];
  // Plain words need no shell, which an image may lack.
  if (!/^\w[\w./-]*( [\w./=:,@%+ -]*)?$|^[./][\w./=:,@%+ -]*$/.test(command.trim()))
    return ['--entrypoint=/bin/sh', image, ...shellArguments(command, args)];
  const [program, ...words] = command.trim().split(/ +/);
  return [`--entrypoint=${program}`, image, ...words, ...args];
}

/** Values travel in the client's environment, out of sight of `ps`, unless they would change what the client does. */
function runCommand(program: string, container: Container, step: ConnectorContext) {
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

/** Goes by the step's key and not by the name, which somebody else's container may have. */
async function endContainers(program: string, how: string[], step: ConnectorContext, signal?: AbortSignal) {
  const listed = await ask(program, ['ps', '--all', '--quiet', `--filter=label=${labelOf(step)}`], step, signal);
  const ids = listed.split(/\s+/).filter(Boolean);
  if (ids.length > 0) await ask(program, [...how, ...ids], step, signal);
}

/** Finds the client, and removes what an earlier attempt left, which may be running still and holds the name. */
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

// The first sleep gives a container that nothing waits for the time to appear.
const REMOVE_LATER = `find() { "$1" ps --all --quiet --filter="label=$2"; }
id=$(find "$@"); [ -n "$id" ] || { sleep "$3"; id=$(find "$@"); }
"$1" wait $id && sleep "$3" && "$1" rm $id`;

/** In a process of its own, so that neither the run nor Unwind has to last that long. */
function removeLater(program: string, milliseconds: number, step: ConnectorContext): Promise<void> {
  const args = ['-c', REMOVE_LATER, 'unwind-cleanup', program, labelOf(step), String(Math.ceil(milliseconds / 1000))];
  return startAndLeave({ program: '/bin/sh', args, environment: variablesLike(CLIENT_SETTINGS) });
}

/** One attempt of `run.container`. */
export const runContainer: Connector = async (given, step) => {
  const container = parseInput(containerSchema, given, 'run.container');
  const { stdin, removeAfter, await: waits } = container;
  const program = await prepareEngine(step);
  const returns = waits ? container.return : 'none';
  try {
    const command = runCommand(program, container, step);
    // A client that detaches passes no input on, so this one stays, and is left to itself.
    if (!waits && stdin !== '') return await startAndLeave(command, stdin, step.signal).then(() => null);
    const finished = await runToEnd(command, { stdin, returns }, step);
    if (finished.code !== ENGINE_FAILED) return resultOf(finished, returns, step);
    const { detail, data } = exitFailure(`${program} run`, finished, step.mask);
    // It may have lost its engine while the container was at work.
    throw standardFailure('runtime', detail!, { data, outcomeUnknown: /waiting for container|EOF/i.test(detail!) });
  } catch (error) {
    // The container belongs to the engine, and outlives its client.
    if (error instanceof Failure && error.outcomeUnknown)
      await endContainers(program, ['kill'], step, AbortSignal.timeout(TIME_TO_TIDY)).catch(() => {});
    throw error;
  } finally {
    if (removeAfter) await removeLater(program, removeAfter, step).catch(() => {});
  }
};
