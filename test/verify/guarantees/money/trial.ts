import Sqlite from 'better-sqlite3';
import { formatDuration } from '../../../../src/core/duration.ts';
import { Engine } from '../../../../src/engine/engine.ts';
import { loadWorkflows } from '../../../../src/engine/load.ts';
import { Script } from '../../../../src/verify/kit/script.ts';
import { SimulatedProcess } from '../../../../src/verify/kit/simulated-process.ts';
import { numbered } from '../generate.ts';
import { DIED, empty, START, watchWrites } from '../trial.ts';
import { HOUR } from './generate.ts';
import { judge } from './judge.ts';
import { Operator } from './operator.ts';
import { LATEST, Provider } from './provider.ts';
import { repliesFor } from './steps.ts';
import { asCode, asFiles } from './write.ts';

const MOST_RUNS = 3;
/** Three duplicates that come a day apart are each blocked at every keyed step of every pass. */
const MOST_REPAIRS = 200;
/** After this many repairs of payouts, the operator makes one a day. */
const PATIENCE = 6;
const MOST_MOMENTS = 5000;

/** Leaves out what was said just before, such as the attempts of an outage. */
function abridged(lines) {
  const said = lines.map((line) => line.replace(/^ *\S+/, ''));
  return lines.filter(
    (_, index) => index === lines.length - 1 || !said.slice(0, index).slice(-2).includes(said[index]),
  );
}

/** Plays each story of a scenario. One that ends badly is thrown, told line by line. */
export async function play(scenario, folder, onTrial = () => {}) {
  const subject = { ...scenario, ...numbered(scenario.plan) };
  const versions = new Map();
  const load = async (code) => {
    const name = JSON.stringify(code);
    const sources = () =>
      scenario.language === 'file'
        ? asFiles(subject, code).map(([file, text]) => folder.write(`${file}.json`, text))
        : [asCode(subject, code)];
    if (!versions.has(name)) versions.set(name, (await loadWorkflows(sources())).workflows);
    return new Map(versions.get(name).map((one) => [one.name, one]));
  };
  for (const story of scenario.stories) {
    const trial = new Trial(subject, story, load);
    try {
      await trial.run();
    } catch (cause) {
      throw new Error([cause.message, ...abridged(trial.lines)].join('\n  '), { cause });
    } finally {
      await trial.stop();
    }
    onTrial(trial);
  }
}

/** One story on the real embedded host. A process that dies leaves its database as it was at that instant. */
class Trial {
  lines = [];
  /** What it went through, so that a search which has become too tame fails. */
  traits = new Set();
  /** The order of each run that was started. */
  orders = new Map();

  /** The crash that is to come, and then what it left. */
  #crash;
  #remains;
  #isSpared = false;

  constructor({ language, plan, nodes, hasBusinessKey }, story, load) {
    Object.assign(this, { language, plan, nodes, hasBusinessKey, story, load });
    this.code = { price: 1000, isBuggy: story.startsBuggy };
    this.provider = new Provider(nodes, this.note);
    this.operator = new Operator(this);
    this.replies = repliesFor(this.provider, {
      nodes,
      traits: this.traits,
      now: () => this.now,
      price: () => this.code.price,
    });
  }

  get now() {
    return this.process.time.now();
  }

  note = (at, line, ...traits) => {
    this.lines.push(`${formatDuration(at - START).padStart(12)}  ${line}`);
    for (const trait of traits) if (trait) this.traits.add(trait);
  };

  async run() {
    await this.#boot(empty, START);
    await this.#start();
    for (const happening of this.story.happenings) {
      await this.#waitFor(happening);
      await this.#surviving(() => this.#happen(happening));
    }
    await this.#rest();
    this.#crash = undefined;
    if (this.code.isBuggy) await this.#happen({ kind: 'crash', edge: null, downtime: 0, deploy: 'fix' });
    await this.#clearUp();
    if (!this.story.redrivesAtLast) return;
    await this.operator.redrive({ newKey: this.story.habit % 2 === 1 });
    await this.#clearUp();
  }

  async stop() {
    this.process?.die(DIED);
    await this.process?.drain();
    this.process?.db.close();
  }

  async withoutCrash(work) {
    this.#isSpared = true;
    return work().finally(() => (this.#isSpared = false));
  }

  /** What a dead process goes on to answer reaches nobody. */
  async whileAlive(promise) {
    await promise.finally(() => this.#remains && Promise.reject(DIED));
  }

  /** An order that is in front of an operator must come right once they have done all that they are asked to. */
  async #clearUp() {
    for (let repairs = 0; ; repairs++) {
      await this.#rest();
      if (!(await this.#judge())) return;
      if (repairs === MOST_REPAIRS) throw new Error('no repair clears what needs attention');
      // A provider's outage, or an error that it has kept, ends only with time.
      const isStalled = repairs >= PATIENCE && this.nodes.some(({ kind }) => kind === 'payout');
      if (this.story.delays[repairs] ?? isStalled) await this.#runUntil(this.now + 25 * HOUR);
      await this.operator.repair({ choice: repairs, move: this.story.habit });
    }
  }

  /** Whether any order is in front of an operator. */
  async #judge() {
    const { engine, provider, plan, language } = this;
    const views = await Promise.all((await engine.list()).map(({ id }) => engine.run(id).show()));
    const givenUp = views.filter((view) => this.operator.hasGivenUp(view));
    const listed = [...(await engine.list({ needsAttention: true })), ...givenUp].map(({ id }) => id);
    const told = views.map(({ id, status }) => `${id.slice(0, 10)} ${status}${listed.includes(id) ? ' (!)' : ''}`);
    this.note(this.now, `at rest: ${told.reverse().join(', ')}`, views.length > this.orders.size && 'child');
    const blocked = language === 'typescript' && !this.code.isBuggy && views.find(({ bug }) => bug);
    if (blocked) throw new Error(`correct code is blocked: ${blocked.bug.error.detail}`);
    for (const order of new Set(this.orders.values())) {
      const family = views.filter(({ input }) => input.order === order);
      const runs = family.filter(({ id }) => this.orders.has(id));
      const verdict = judge(provider, {
        order,
        runs: runs.map(({ id, status, output }) => ({ id, status, output })),
        needsAttention: family.some(({ id }) => listed.includes(id)),
        plan,
        repairedKeys: this.operator.repairedKeys,
      });
      this.traits.add(`${language} ${verdict}`);
      const ends = new Set(runs.map(({ status }) => status));
      if (ends.has('completed') && ends.has('faulted')) this.traits.add('one duplicate failed, and one completed');
    }
    return listed.length > 0;
  }

  async #happen(happening) {
    const { kind } = happening;
    if (kind === 'start') return this.#start();
    if (kind === 'evict') return this.#evict();
    if (kind !== 'crash') return this.operator[kind](happening);
    this.#crash = { ...happening };
    if (happening.edge !== null) return;
    this.#die();
    await this.#recover();
  }

  async #start() {
    if (this.orders.size === MOST_RUNS) return;
    const id = `run${this.orders.size + 1}`;
    const order = this.hasBusinessKey ? 'A' : 'ABC'[this.orders.size];
    const earlier = await this.engine.list({ workflow: 'main' });
    const traits = earlier.map(({ status, startedAt }) => {
      if (!/completed|faulted|cancelled/.test(status)) return 'duplicate side by side';
      return this.now - Date.parse(startedAt) > 86_400_000 ? 'duplicate a day later' : 'duplicate afterwards';
    });
    this.note(this.now, `${id} starts, for order ${order}`, ...(this.hasBusinessKey ? traits : []));
    this.orders.set(id, order);
    // A client asks until it is answered.
    const start = () => this.whileAlive(this.engine.start('main', { order, pass: '', paid: [] }, { id }));
    while (!(await this.#surviving(start)));
  }

  #evict() {
    const idle = this.process.host.cache.all().filter((run) => run.isIdle && !run.isStopping);
    for (const run of idle) run.leave();
    if (idle.length > 0) this.traits.add('evicted');
    return idle.length > 0;
  }

  async #waitFor({ after, pause }) {
    if (after === 'rest') await this.#rest();
    else if (after === 'attention') await this.#runUntil(Infinity, () => this.engine.count({ needsAttention: true }));
    else if (after > 0) await this.#runUntil(Infinity, (moments) => moments === after - 1);
    if (pause > 0) await this.#runUntil(this.now + pause);
  }

  /** Until neither the engine nor the provider has anything left to do. */
  async #rest() {
    await this.#runUntil(Infinity);
    const last = Math.max(...this.provider.requests.map(({ answeredAt }) => answeredAt));
    if (last > this.now) await this.#runUntil(this.now + LATEST);
    this.provider.catchUp(this.now);
  }

  /** Moves the clock one moment at a time, through any crash. */
  async #runUntil(limit, isDone = () => false) {
    for (let moments = 0; moments < MOST_MOMENTS; moments++) {
      let isOver = false;
      await this.#surviving(async () => {
        await this.process.runUntil(Infinity, () => true);
        if (this.story.evicts && this.#evict()) await this.process.runUntil(Infinity, () => true);
        isOver = await isDone(moments);
        if (isOver) return;
        let rests = 0;
        await this.process.runUntil(limit, () => rests++ > 0);
        isOver = rests < 2;
      });
      if (isOver) return;
    }
    throw new Error('the runs never come to rest');
  }

  /** Whether the process lived through `work`. If not, the next one has been started. */
  async #surviving(work) {
    try {
      await work();
    } catch (error) {
      if (error !== DIED) throw error;
    }
    if (!this.#remains) return true;
    await this.#recover();
    return false;
  }

  #die() {
    this.#remains = { ...this.#crash, disk: this.process.db.serialize(), at: this.now };
    this.#crash = undefined;
    this.process.die(DIED);
  }

  async #recover() {
    const { disk, at, downtime, deploy } = this.#remains;
    await this.stop();
    this.#remains = undefined;
    if (deploy !== 'nothing')
      this.code = { price: this.code.price + (deploy === 'prices' ? 250 : 0), isBuggy: deploy === 'bug' };
    const isMidRequest = this.provider.requests.some(({ answeredAt }) => answeredAt > at);
    const line = `the process dies for ${formatDuration(downtime)}. Deployed: ${deploy}`;
    this.note(at, line, `crash, and a deploy of ${deploy}`, isMidRequest && 'crash during a request');
    await this.#boot(disk, at + downtime);
  }

  async #boot(disk, now) {
    const workflows = await this.load(this.code);
    const db = new Sqlite(disk);
    watchWrites(db, () => {
      if (this.process?.db !== db || this.#remains) return;
      if (this.story.restartsHistory) for (const run of this.process.host.cache.all()) run.entriesLeft = 0;
      if (this.#crash && !this.#isSpared && this.#crash.edge-- === 0) this.#die();
    });
    const setup = { workflows, script: new Script(this.replies), secrets() {}, log() {}, patience: Infinity };
    this.process = await new SimulatedProcess(db, setup, now).open();
    this.engine = new Engine(this.process.host, workflows);
  }
}
