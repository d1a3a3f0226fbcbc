import { EngineError } from '../../../core/engine-error.ts';
import { Backoff } from '../../shared/backoff.ts';
import type { DrivenRun, Driver } from './driver.ts';

const FIRST_RETRY = 250;
const LONGEST_RETRY = 1000;

/** Of the drivers whose last piece of work failed. */
const backoffs = new WeakMap<Driver, Backoff>();

/**
 * Does a driver's work on the database, once what the run has written so far is durable. A failure of storage or of the
 * codec may pass, so the driver is advanced again.
 */
export function runStoreOperation(run: DrivenRun, driver: Driver, work: () => Promise<void>): void {
  const done = () => {
    run.busy.delete(driver);
    driver.advance();
    run.reconsider();
  };
  const failed = (error: unknown) => {
    if (error instanceof EngineError && (error.code === 'unavailable' || error.code === 'encoding')) {
      const backoff = backoffs.get(driver) ?? new Backoff(FIRST_RETRY, LONGEST_RETRY);
      backoffs.set(driver, backoff);
      if (!backoff.isFailing)
        run.runtime.log({ at: new Date().toISOString(), level: 'error', run: run.info.id, message: error.message });
      return void setTimeout(done, backoff.fail());
    }
    run.halt(error);
    done();
  };
  run.busy.add(driver);
  run.journal.after(() => void work().then(() => (backoffs.delete(driver), done()), failed));
}
