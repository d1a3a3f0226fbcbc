import { type Command, Option } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import type { LogLevel } from '../../core/notes.ts';
import { openKeyless, openLoaded } from '../../engine/open.ts';
import { forbidProcesses } from '../../steps/connectors/process/gate.ts';
import { interruption } from '../follow.ts';
import { type CodeOptions, type HostOptions, parseDuration, hostCommand, wholeNumber, withCode } from '../options.ts';
import { loadCode, sayingIfCreated } from '../session.ts';
import { type SinkFlags, sinkOf, withSinkFlags } from '../sink-flags.ts';
import { hostOf } from '../temporal-flags.ts';

interface ServeFlags extends HostOptions, CodeOptions, SinkFlags {
  host: string;
  port: number;
  grace: number;
  retention?: number;
  logLevel: LogLevel;
  maxRequests: number;
  maxRunning: number;
  maxUnfinished?: number;
  allowProcesses?: boolean;
}

async function runServer(options: ServeFlags): Promise<void> {
  const { db, workflows: paths = [], host: address } = options;
  // Without workflows it is a console for the runs of other processes, and takes no run itself.
  const works = paths.length > 0;
  if (!works && (options.steps !== undefined || options.sink !== undefined))
    throw new EngineError(
      'invalid',
      'say what to work on with --workflows FOLDER. For a console alone, leave out --steps and the sink',
    );
  if (options.temporal && options.retention !== undefined)
    throw new EngineError('invalid', "on Temporal, the namespace's own retention removes runs: leave --retention out");
  if (!options.allowProcesses) forbidProcesses();
  const interrupted = interruption();
  const [{ serve }, { tokenIn }, { logStrayRejections, serverLogTo }, { jsonLog }] = await Promise.all([
    import('../../server/serve.ts'),
    import('../../server/access.ts'),
    import('../../server/log.ts'),
    import('../../server/json-log.ts'),
  ]);
  const tokens = { act: tokenIn('UNWIND_TOKEN'), read: tokenIn('UNWIND_READ_TOKEN') };
  const { loaded, steps } = await loadCode(options, true);
  const log = jsonLog(options.logLevel);
  const serverLog = serverLogTo(log);
  const encrypts = process.env.UNWIND_KEYS !== undefined;
  logStrayRejections(serverLog, encrypts);

  async function open() {
    const needsKeyless = tokens.read !== undefined && encrypts;
    if (needsKeyless && db === ':memory:')
      throw new EngineError('invalid', 'with UNWIND_KEYS, a read-only token needs --db to be a file');
    const sink = await sinkOf(options);
    const engine = await sayingIfCreated(options, () =>
      openLoaded(loaded, steps, { ...hostOf(options), sink, log, resume: works }, works),
    );
    const keyless = needsKeyless ? await openKeyless(hostOf(options)) : engine;
    return { engine, keyless };
  }

  const server = await serve({
    ...options,
    address,
    host: options.temporal ? 'temporal' : 'embedded',
    tokens,
    paths,
    steps: steps.names,
    encrypts,
    log: serverLog,
    open,
  });
  const served = works ? loaded.workflows.map(({ name }) => name).join(', ') : 'the console';
  console.error(`Serving ${served} at ${server.url}`);
  serverLog('info', `${await interrupted}: draining`);
  await server.drain(options.grace);
  serverLog('info', 'stopped');
}

export function addServe(program: Command): void {
  withSinkFlags(
    withCode(
      hostCommand(program, 'serve', 'serve the HTTP API, the console and metrics, and work on the runs of --workflows'),
    ),
  )
    .option('--port <number>', 'the port, or 0 for any that is free', wholeNumber(0, 65_535), 8080)
    .option('--host <address>', 'the address to listen on: any but loopback needs UNWIND_TOKEN', '127.0.0.1')
    .addOption(
      new Option('--grace <duration>', 'how long attempts in flight get on SIGTERM')
        .argParser(parseDuration)
        .default(20_000, '20s'),
    )
    .option('--retention <duration>', 'remove finished runs after this long (default: keep them)', parseDuration)
    .addOption(
      new Option('--log-level <level>', 'the least that is logged')
        .choices(['debug', 'info', 'warn', 'error'])
        .default('info'),
    )
    .option('--allow-processes', 'let workflows start shell commands, scripts, containers and MCP servers')
    .option('--max-requests <count>', 'refuse a request beyond this many of its kind at once', wholeNumber(1), 500)
    .option('--max-running <count>', 'refuse a start while this many runs are running', wholeNumber(1), 5000)
    .option('--max-unfinished <count>', 'refuse a start while this many runs are unfinished', wholeNumber(1))
    .action(runServer);
}
