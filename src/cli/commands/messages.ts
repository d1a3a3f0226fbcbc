import type { Command } from 'commander';
import { EngineError } from '../../core/engine-error.ts';
import { Failure } from '../../core/failure.ts';
import { act, actionCommand, type ActionOptions, waits } from '../act.ts';
import { EXIT } from '../exit.ts';
import { type CodeOptions, type GivenJson, type HostOptions, parseJsonFlag, runCommand, withCode } from '../options.ts';
import { printJson } from '../print.ts';
import { withEngine } from '../session.ts';

interface SendFlags extends ActionOptions {
  to?: string;
  type: string;
  data?: GivenJson;
  eventId?: string;
  source?: string;
}

type AskFlags = HostOptions & CodeOptions & { input?: GivenJson };

const SLOW_REPLY = 2000;
const NO_REPLY_YET =
  'The update is stored, and takes effect even if you stop waiting. The reply needs a process that has the workflow.';
const NO_WORKER_YET = 'The update needs a worker that has the workflow. Temporal stores it only once one has taken it.';

function ask(kind: 'query' | 'update') {
  return (id: string, name: string, options: AskFlags) =>
    withEngine(options, {}, async (engine) => {
      const run = engine.run(id);
      const why = options.temporal ? NO_WORKER_YET : NO_REPLY_YET;
      if (kind === 'update') setTimeout(() => console.error(why), SLOW_REPLY).unref();
      try {
        printJson(await run[kind](name, options.input?.value));
      } catch (error) {
        if (!(error instanceof Failure)) throw error;
        printJson(error);
        process.exitCode = EXIT.faulted;
      }
    });
}

export function addMessages(program: Command): void {
  actionCommand(program, 'send', 'deliver an event to a run, or to all that listen for it')
    .option('--to <id>', 'the run (default: publish the event)')
    .requiredOption('--type <type>', "the event's type")
    .option('--data <json>', "the event's data", parseJsonFlag)
    .option('--event-id <id>', 'an event that repeats the id and source of another is dropped')
    .option('--source <uri>', "the event's source")
    .action((options: SendFlags) => {
      const { to, type, data, eventId: id, source } = options;
      const event = { type, data: data?.value, id, source };
      if (to !== undefined) return act(to, options, 'Sent.', (run) => run.send(event));
      if (waits(options)) throw new EngineError('invalid', '--wait and --steps work on one run: name it with --to');
      return withEngine(options, { log: () => {} }, async (engine) => {
        await engine.publish(event);
        console.error('Published.');
      });
    });

  withCode(runCommand(program, 'query <id> <name>', 'ask a TypeScript workflow about its state (needs --workflows)'))
    .option('--input <json>', "the query's input", parseJsonFlag)
    .action(ask('query'));

  withCode(runCommand(program, 'update <id> <name>', 'send a TypeScript workflow an update, and print its reply'))
    .option('--input <json>', "the update's input", parseJsonFlag)
    .action(ask('update'));
}
