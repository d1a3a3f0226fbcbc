import { fork } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';

/** A process on the database, which is started again whenever it is killed. */
export class Worker {
  #answers = new Map();
  #tickets = 0;
  #child;

  constructor(db, workflow) {
    this.db = db;
    this.workflow = workflow;
    this.ready = this.#start();
  }

  async #start() {
    const child = (this.#child = fork(new URL('worker.js', import.meta.url), [this.db, this.workflow]));
    child.on('message', ({ ticket, done }) => {
      this.#answers.get(ticket)?.(done);
      this.#answers.delete(ticket);
    });
    child.on('exit', (code, signal) => {
      if (signal !== 'SIGKILL') throw new Error(`a worker died on its own, with ${signal ?? code}`);
      for (const answer of this.#answers.values()) answer(false);
      this.#answers.clear();
    });
    await once(child, 'message');
  }

  /** Resolves with whether the worker acknowledged the request. */
  async ask(request) {
    await this.ready;
    const ticket = this.#tickets++;
    return new Promise((resolve) => {
      this.#answers.set(ticket, resolve);
      this.#child.send({ ticket, ...request }, (error) => error && resolve(false));
    });
  }

  async stop() {
    this.#child.kill('SIGKILL');
    await once(this.#child, 'exit');
  }

  kill() {
    return (this.ready = this.stop().then(() => this.#start()));
  }

  async pause(milliseconds) {
    this.#child.kill('SIGSTOP');
    await sleep(milliseconds);
    this.#child.kill('SIGCONT');
  }
}
