import { type Command, Option } from 'commander';
import { EngineError } from '../core/engine-error.ts';
import type { SinkOptions } from '../hosts/events/sink-options.ts';

export interface SinkFlags {
  sink?: string | false;
  lifecycle?: SinkOptions['lifecycle'];
}

export function withSinkFlags(command: Command): Command {
  const lifecycle = new Option('--lifecycle <level>', 'also send lifecycle events: of runs, or of their tasks too');
  return command
    .option('--sink <url>', 'send emitted events here, with any token in UNWIND_SINK_TOKEN')
    .option('--no-sink', 'stop keeping events for the sink that was given before, and drop those that wait')
    .addOption(lifecycle.choices(['workflow', 'task']));
}

export async function sinkOf({ sink: url, lifecycle }: SinkFlags): Promise<SinkOptions | false | undefined> {
  if (typeof url !== 'string') {
    if (lifecycle) throw new EngineError('invalid', 'lifecycle events go to a sink: give --sink URL');
    return url;
  }
  const token = (await import('../server/access.ts')).tokenIn('UNWIND_SINK_TOKEN');
  return { url, lifecycle, headers: token === undefined ? undefined : { authorization: `Bearer ${token}` } };
}
