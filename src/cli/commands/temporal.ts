import { writeFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import { aesGcmCodec } from '../../codec/aes-gcm.ts';
import { EngineError } from '../../core/engine-error.ts';
import { messageOf } from '../../core/failure.ts';
import { Engine } from '../../engine/engine.ts';
import { printable } from '../../engine/log.ts';
import { DEFAULT_DATABASE, openLoaded } from '../../engine/open.ts';
import { DEFAULT_TASK_QUEUE, withTemporal } from '../../hosts/temporal/options.ts';
import { EXIT } from '../exit.ts';
import { interruption, progressOf } from '../follow.ts';
import { type CodeOptions, parseDuration, wholeNumber, withCode } from '../options.ts';
import { loadCode } from '../session.ts';
import { type SinkFlags, sinkOf, withSinkFlags } from '../sink-flags.ts';
import { hostOf, type TemporalFlags, withTemporalFlags } from '../temporal-flags.ts';

const HEALTH_EVERY = 1000;

async function work(
  options: TemporalFlags & CodeOptions & SinkFlags & { grace: number; verbose?: boolean },
): Promise<void> {
  const { temporal = true, taskQueue = DEFAULT_TASK_QUEUE, grace, verbose } = options;
  if (!options.workflows && !options.steps)
    throw new EngineError('invalid', 'say what to work on: --workflows FOLDER, --steps MODULE, or both');
  const interrupted = interruption();
  const { loaded, steps } = await loadCode(options, true);
  const host = hostOf({ ...options, temporal, db: DEFAULT_DATABASE });
  const engine = await openLoaded(loaded, steps, {
    ...host,
    sink: await sinkOf(options),
    log: verbose ? progressOf('', true) : undefined,
  });
  console.error(
    printable(`Working on the task queue ${taskQueue}: ${[...engine.workflows, ...steps.names].join(', ')}`),
  );

  const backend = Engine.inside(engine).backend();
  const failed = new Promise<void>((resolve) => setInterval(() => backend.isFailing?.() && resolve(), HEALTH_EVERY));
  const signal = await Promise.race([interrupted, failed]);
  if (signal) console.error(`${signal}: draining`);
  else process.exitCode = EXIT.usage;
  await engine.close({ grace });
  console.error('Stopped.');
}

async function bundle(workflows: string[], { out }: { out: string }): Promise<void> {
  const { loaded } = await loadCode({ workflows });
  const { bundleOf } = await withTemporal(import('../../hosts/temporal/worker/bundle.ts'));
  await writeFile(out, await bundleOf(loaded.workflows)).catch((cause: unknown) =>
    Promise.reject(new EngineError('invalid', `cannot write ${out}: ${messageOf(cause)}`, { cause })),
  );
  console.error(printable(`Wrote ${out}.`));
}

async function serveCodec(options: { host: string; port: number; origin?: string[] }): Promise<void> {
  const interrupted = interruption();
  const { UNWIND_KEYS: keys } = process.env;
  const token = (await import('../../server/access.ts')).tokenIn('UNWIND_TOKEN');
  if (keys === undefined) throw new EngineError('invalid', 'set UNWIND_KEYS to the keys that the workers have');
  if (token === undefined) throw new EngineError('invalid', 'set UNWIND_TOKEN: whoever has it can decrypt every run');
  const { serveCodec } = await withTemporal(import('../../server/codec-server.ts'));
  const server = await serveCodec({ ...options, origins: options.origin ?? [], token, codec: aesGcmCodec(keys) });
  console.error(`Decoding at ${server.url}`);
  await interrupted;
  server.close();
}

export function addTemporal(program: Command): void {
  const worker = program.command('worker').description("work on a Temporal task queue's runs, until SIGTERM");
  withSinkFlags(withCode(withTemporalFlags(worker, parseDuration)))
    .addOption(
      new Option('--grace <duration>', 'how long attempts in flight get on SIGTERM')
        .argParser(parseDuration)
        .default(20_000, '20s'),
    )
    .option('--verbose', 'log every step, retry and undo')
    .action(work);

  program
    .command('bundle [workflows...]')
    .description("build the script for Temporal's sandbox ahead, with these TypeScript workflows in it")
    .requiredOption('--out <file>', 'where to write it')
    .action(bundle);

  program
    .command('codec-server')
    .description("decrypt for Temporal's UI and CLI, for those who have UNWIND_TOKEN")
    .option('--port <number>', 'the port, or 0 for any that is free', wholeNumber(0, 65_535), 8081)
    .option('--host <address>', 'the address to listen on', '127.0.0.1')
    .option('--origin <url>', "an origin of Temporal's UI (repeatable)", (url: string, earlier: string[] = []) => [
      ...earlier,
      url,
    ])
    .action(serveCodec);
}
