import { EngineError } from '../../../core/engine-error.ts';
import type { DrivenRun, Driver } from './driver.ts';

const TRY_AGAIN_AFTER = 1000;

/**
 * Does a driver's work on the database, once what the run has written so far is there. A failure of storage or of the
 * codec may pass, so the driver is advanced again.
 */
export function runErrand(run: DrivenRun, driver: Driver, work: () => Promise<void>): void {
  const done = () => {
    run.busy.delete(driver);
    driver.advance();
    run.reconsider();
  };
  const failed = (error: unknown) => {
    if (error instanceof EngineError && (error.code === 'unavailable' || error.code === 'encoding')) {
      run.runtime.log({ at: new Date().toISOString(), level: 'error', run: run.info.id, message: error.message });
      return void setTimeout(done, TRY_AGAIN_AFTER);
    }
    run.halt(error);
    done();
  };
  run.busy.add(driver);
  run.journal.after(() => void work().then(done, failed));
}
