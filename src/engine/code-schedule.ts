import { EngineError } from '../core/engine-error.ts';
import { messageOf } from '../core/failure.ts';
import type { Json } from '../core/json.ts';
import { toPayload } from '../core/payload.ts';
import { compileWorkflow } from '../dsl/compile/workflow.ts';
import type { Schedule } from '../dsl/events/schedule.ts';
import type { LoadedWorkflow } from '../hosts/backend.ts';
import { checkInput } from '../hosts/shared/input-check.ts';
import type { ScheduleOptions } from '../workflow/schedule.ts';

const DOCUMENT = { dsl: '1.0.3', namespace: 'code', name: 'code', version: '1.0.0', metadata: { dataFlow: 'replace' } };

/** In TypeScript a bare number is milliseconds, which a file must say. */
const withUnit = (duration: unknown) => (typeof duration === 'number' ? { milliseconds: duration } : duration);

/** Compiles the schedule as that of an otherwise empty file, so both languages have the same rules. */
function compile({ every, after, ...rest }: ScheduleOptions): Schedule {
  const schedule = toPayload({ ...rest, every: withUnit(every), after: withUnit(after) }, 'schedule');
  const source: Json = { document: DOCUMENT, schedule, do: [{ nothing: { set: {} } }] };
  const { definition, findings } = compileWorkflow({ source, fileName: DOCUMENT.name });
  // Code has nowhere to show a warning, and each is about something that would be ignored.
  const mistake = findings.find(({ severity }) => severity !== 'portability');
  if (mistake) throw new RangeError(`${mistake.path.join('.')}: ${mistake.message}`);
  return definition!.schedule!;
}

/** The schedule of a TypeScript workflow. It refuses one that is wrong, or whose runs would all fail the input schema. */
export async function scheduleOfCode(workflow: LoadedWorkflow): Promise<Schedule | undefined> {
  const written = workflow.options?.schedule;
  if (written === undefined) return undefined;
  try {
    const schedule = compile(written);
    const { cron, every, after } = schedule.timing;
    const refusal = (cron ?? every ?? after) === undefined ? undefined : (await checkInput(workflow, {})).refusal;
    if (refusal) throw new RangeError(`the clock starts a run with the input {}, and ${refusal}`);
    return schedule;
  } catch (cause) {
    throw new EngineError('invalid', `${workflow.name} cannot be scheduled: ${messageOf(cause)}`, { cause });
  }
}
