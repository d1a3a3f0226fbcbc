import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import type { Json } from '../../../core/json.ts';
import { toPayload } from '../../../core/payload.ts';
import type { CoreRun } from '../../../core/run.ts';
import { wrap } from '../wire/payloads.ts';
import { ours, UNDO_AFTER_DOUBT } from '../wire/protocol.ts';
import { withWholeNumbers } from './foreign-numbers.ts';
import { offTheRecord } from './globals.ts';

/** An engine gets a refusal as an answer, since Temporal passes on no more of a failed query than its message. */
export function answerQuery(run: CoreRun | undefined, name: string, input: unknown, asker: unknown): unknown {
  if (name === UNDO_AFTER_DOUBT) {
    const { keySeed, output } = input as { keySeed: string; output: Json };
    return run ? offTheRecord(run, () => run.undoAfterDoubt(keySeed, output)) : null;
  }
  try {
    if (!run?.handlers) throw new EngineError('invalid', 'only TypeScript workflows answer queries');
    const { handlers } = run;
    const given = ours(asker) ? input : withWholeNumbers(input, () => true);
    return wrap(offTheRecord(run, () => handlers.query(name, toPayload(given, "the query's input"))));
  } catch (error) {
    if (!ours(asker)) throw error;
    return wrap(null, { code: error instanceof EngineError ? error.code : 'invalid', message: messageOf(error) });
  }
}
