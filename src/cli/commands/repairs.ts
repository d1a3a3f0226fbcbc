import { type Command, Option } from 'commander';
import { isFinished } from '../../core/status.ts';
import { act, actionCommand, type ActionOptions, waits, withNote } from '../act.ts';
import { commandLine, sharedFlags } from '../command-line.ts';
import { type GivenJson, parseJsonFlag, runCommand } from '../options.ts';
import { withEngine } from '../session.ts';

interface ResolveFlags extends ActionOptions {
  output?: GivenJson;
  failed?: boolean;
}

interface RetryFlags extends ActionOptions {
  newKey?: boolean;
  pastWindow?: boolean;
  output?: GivenJson;
}

const NEW_KEY = [
  '--new-key',
  'give the step that failed a new idempotency key: only if it did nothing at all',
] as const;

export function addRepairs(program: Command): void {
  const add = (usage: string, description: string) => withNote(actionCommand(program, usage, description));

  add('cancel <id>', 'stop a run and undo it')
    .option('--force', 'if a bug blocks it, run its recorded undos without its code')
    .action((id: string, options: ActionOptions & { force?: boolean }) =>
      act(id, options, 'Asked to cancel.', (run) => run.cancel({ note: options.note, force: options.force })),
    );

  withNote(runCommand(program, 'suspend <id>', "hold a run's attempts and timers")).action(
    async (id: string, options: ActionOptions) => {
      await withEngine(options, { log: () => {} }, (engine) => engine.run(id).suspend({ note: options.note }));
      console.error(`Asked to suspend. To let it go on:\n  ${commandLine('resume', [id], sharedFlags(options))}`);
    },
  );

  add('resume <id>', 'let a suspended run go on, or with --wait carry on any run').action(
    (id: string, options: ActionOptions) =>
      act(id, options, 'Asked to resume.', async (run) => {
        const { status } = await run.show({ detail: 'state' });
        // A finished run may still have a repair to continue.
        if (!isFinished(status) || !waits(options)) await run.resume({ note: options.note });
      }),
  );

  add('retry <id> [target]', 'retry now: a waiting step, a failed undo, or a step of unknown outcome')
    .option(...NEW_KEY)
    .option('--past-window', 'send it although the provider may have forgotten its key: it may happen twice')
    .option('--output <json>', 'for a failed undo: correct the output that was given to resolve', parseJsonFlag)
    .action((id: string, target: string | undefined, options: RetryFlags) => {
      const { note, newKey, pastWindow } = options;
      const output = options.output?.value;
      return act(id, options, 'Asked to retry.', (run) => run.retry({ target, note, newKey, pastWindow, output }));
    });

  add('resolve <id> [target]', 'say what became of a failed undo, an unknown outcome or a step that is retrying')
    .addOption(
      new Option('--output <json>', 'it succeeded, with this output').argParser(parseJsonFlag).conflicts('failed'),
    )
    .option('--failed', 'it failed, and had no effect')
    .action((id: string, target: string | undefined, options: ResolveFlags) => {
      const { note, output, failed } = options;
      return act(id, options, 'Asked to resolve.', (run) =>
        run.resolve({ target, note, output: output?.value, as: failed ? 'failed' : undefined }),
      );
    });

  add('redrive <id>', 'restart a faulted run at the earliest step that was undone, or else at the one that failed')
    .option(...NEW_KEY)
    .action((id: string, options: RetryFlags) =>
      act(id, options, 'Redriven.', (run) => run.redrive({ note: options.note, newKey: options.newKey })),
    );

  add('move <id> <file>', 'move a blocked run to a corrected workflow file').action(
    (id: string, file: string, options: ActionOptions) =>
      act(id, options, 'Moved.', (run) => run.move(file, { note: options.note })),
  );
}
