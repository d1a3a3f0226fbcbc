import { HOUR } from './generate.ts';

const FINISHED = /completed|faulted|cancelled/;
const pick = (list, choice) => list[choice % list.length];

const isAboutPayout = ({ task }) => /payout/.test(task);

/** What a redrive brings back has another id, and perhaps another run, but is the same thing to the operator. */
function nameOf(view, incident) {
  if (incident.kind === 'past-commit') return view.id + incident.kind;
  return isAboutPayout(incident) ? incident.idempotencyKey : view.id + incident.id;
}

/**
 * A person who looks at the provider's ledger and tells the engine the truth. They take no care over what the run is
 * doing at that moment: it is for the engine to refuse a command that it cannot carry out.
 */
export class Operator {
  /** The keys of the payouts in doubt that they have dealt with. */
  repairedKeys = new Set();

  /** How often each thing was tried, since a move that did not help is not made again at once. */
  #tries = new Map();
  /** The runs that they have let fault past the point of no return. */
  #givenUp = new Set();

  constructor(trial) {
    this.trial = trial;
    this.provider = trial.provider;
  }

  /** Such a run has shipped, so they come back to redrive it. */
  hasGivenUp({ id, status }) {
    return status === 'faulted' && this.#givenUp.has(id);
  }

  async cancel({ choice, force }) {
    const unfinished = (await this.trial.engine.list()).filter(({ status }) => !FINISHED.test(status));
    const roots = unfinished.filter(({ id }) => this.trial.orders.has(id));
    const { id } = pick(force ? unfinished : roots, choice) ?? {};
    if (id) await this.command(id, 'cancel', force ? { force } : {});
  }

  async redrive({ newKey }) {
    const { id } = (await this.trial.engine.list({ workflow: 'main', status: 'faulted' })).at(-1) ?? {};
    if (!id) return;
    const { attempts } = await this.trial.engine.run(id).show();
    const failed = attempts.findLast(({ undo }) => !undo);
    const wasDeclined = failed?.outcome === 'failed' && this.isSpent(failed.idempotencyKey);
    await this.command(id, 'redrive', newKey && wasDeclined ? { newKey } : {});
  }

  /** Makes one of the moves that are open, on one of the things that can be repaired. */
  async repair({ choice, move }) {
    const { engine } = this.trial;
    const views = await Promise.all((await engine.list()).map(({ id }) => engine.run(id).show()));
    this.provider.catchUp(this.trial.now);
    const targets = views.flatMap((view) => [
      ...view.incidents.map((incident) => [nameOf(view, incident), this.movesForIncident(view, incident, views)]),
      [view.id, this.hasGivenUp(view) ? [() => this.command(view.id, 'redrive', {}, 'after giving up')] : []],
      ...view.pending.map((step) => [view.id + step.id, this.movesForStep(view, step)]),
      [view.id, view.bug ? [() => this.command(view.id, 'cancel', { force: true })] : []],
    ]);
    const open = targets.filter(([, moves]) => moves.length > 0);
    if (open.length === 0) return;
    const [name, moves] = pick(open, choice);
    const tries = this.#tries.get(name) ?? 0;
    this.#tries.set(name, tries + 1);
    await pick(moves, move + tries)();
  }

  movesForIncident(view, incident, views) {
    const { id: target, kind, blocks, error, idempotencyKey: key } = incident;
    const { provider } = this;
    const retry = (more) => () => this.command(view.id, 'retry', { target, ...more }, kind);
    const resolve = (more) => () => this.command(view.id, 'resolve', { target, ...more }, kind);
    const byHand = () => this.undoByHand(view.id, target, key, kind);
    if (kind === 'past-commit') return this.movesPastCommit(view, incident, retry, resolve);
    if (kind === 'needs-review') return this.isQuiet() ? [() => this.review(view, target)] : [];
    if (this.isHidden(view, key)) return [];
    if (isAboutPayout(incident)) return this.movesForPayout(incident, retry, resolve);
    const takeBack = this.movesToTakeBack(views, key, byHand, resolve());
    const stands = provider.standingUnder(key).length > 0;
    if (kind === 'failed-undo') {
      // The incident says why the undo was not sent, and what to do.
      if (/another run is still making/.test(error.detail)) return [retry()];
      if (/check the undo's input/.test(error.detail)) return takeBack;
      if (stands) return [retry(), byHand, retry({ newKey: true }), retry({ pastWindow: true })];
      if (provider.charges.some((charge) => charge.key === key && charge.isRefundedByHand)) return [resolve()];
      const refund = this.requestsAbout(key).findLast((request) => request.key !== key && request.effect);
      return [resolve(), ...(!refund || this.isFresh(refund.key) ? [retry()] : [])];
    }
    const output = provider.effectUnder(key);
    if (!output) return [resolve({ as: 'failed' }), retry(), retry({ pastWindow: true })];
    const isRefunded = !stands && provider.charges.some((charge) => charge.key === key);
    if (isRefunded) return [resolve(blocks ? { as: 'failed' } : {})];
    if (/take it back by hand/.test(error.detail)) return takeBack;
    return [resolve({ as: 'succeeded', output }), ...(this.isFresh(key) ? [retry()] : []), ...(blocks ? [] : takeBack)];
  }

  movesForPayout({ blocks, idempotencyKey: key }, retry, resolve) {
    const output = this.provider.effectUnder(key);
    const moves = output
      ? [resolve({ as: 'succeeded', output }), ...(this.isFresh(key) ? [retry()] : [])]
      : [resolve({ as: 'failed' }), retry(), retry({ pastWindow: true })];
    return [...moves, ...(blocks ? [] : [resolve()])].map((move) => () => {
      this.repairedKeys.add(key);
      return move();
    });
  }

  movesPastCommit(view, { task, idempotencyKey: key }, retry, resolve) {
    const giveUp = () => {
      this.#givenUp.add(view.id);
      return resolve()();
    };
    const moves = [retry(), giveUp];
    if (/check\d*$/.test(task)) return [...moves, resolve({ as: 'succeeded', output: null })];
    const request = this.provider.requests.find((one) => one.key === key);
    if (!request || this.isHidden(view, key)) return moves;
    const output = this.provider.effectUnder(key);
    if (output) return [...moves, resolve({ as: 'succeeded', output })];
    // Another run for the order would not know of a payout by hand.
    const byHand = this.trial.hasBusinessKey ? [] : [() => this.payByHand(request.body, resolve)];
    return [...moves, retry({ newKey: true }), ...byHand];
  }

  /** Like a refund by hand, the payout is made only if the engine accepts the command. */
  async payByHand({ order, line }, resolve) {
    const id = `${order} ${line} by hand`;
    if (!(await this.trial.withoutCrash(resolve({ as: 'succeeded', output: { id } })))) return;
    this.provider.payouts.push({ id, order, line });
    this.trial.note(this.trial.now, `the operator pays out ${id}`, 'paid out by hand');
  }

  movesForStep(view, { id: target, task, attempt, lastError, nextAttemptAt, wholeBody }) {
    const retry = nextAttemptAt ? [() => this.command(view.id, 'retry', { target }, 'step')] : [];
    const latest = new Map(view.attempts.map((one) => [one.idempotencyKey, one]));
    const alike = [...latest.values()].filter(
      (one) => one.task === task && one.attempt === attempt && one.outcome !== 'succeeded',
    );
    const key = alike[0]?.idempotencyKey;
    if (wholeBody || !lastError || alike.length !== 1 || this.isHidden(view, key)) return retry;
    const output = this.provider.effectUnder(key);
    const truth = output ? { as: 'succeeded', output } : { as: 'failed' };
    const moves = [...retry, () => this.command(view.id, 'resolve', { target, ...truth }, 'step')];
    const { chargeKey, charge } = alike[0].input.body ?? alike[0].input;
    const undone = chargeKey ?? this.provider.charges.find(({ id }) => id === charge)?.key;
    if (undone && !this.isHidden(view, undone)) moves.push(() => this.undoByHand(view.id, target, undone, 'step'));
    return moves;
  }

  /** Told that a refund by hand may have met one of the engine's, they take theirs back if it did. */
  async review({ id, input }, target) {
    for (const charge of this.provider.charges) {
      if (charge.order !== input.order || !charge.isRefundedByHand || charge.refunds.length < 2) continue;
      charge.isRefundedByHand = false;
      charge.refunds.splice(charge.refunds.indexOf(charge.cents), 1);
      this.trial.note(
        this.trial.now,
        `the operator takes back their refund of ${charge.id}`,
        'double refund put right',
      );
    }
    await this.command(id, 'resolve', { target }, 'needs-review');
  }

  /** The refund is made only if the engine accepts the command, so the process must live to say whether it does. */
  async undoByHand(id, target, key, kind) {
    const standing = this.provider.standingUnder(key);
    const isAccepted = await this.trial.withoutCrash(() => this.command(id, 'resolve', { target }, kind));
    for (const charge of isAccepted ? standing : []) {
      charge.refunds.push(charge.cents);
      charge.isRefundedByHand = true;
      this.trial.note(this.trial.now, `the operator refunds ${charge.id} by hand`, `${kind} undone by hand`);
    }
  }

  async command(id, verb, options, kind) {
    const { trial } = this;
    const how = [verb, kind, options.as, options.force && 'by force', options.newKey && 'with a new key'];
    trial.note(
      trial.now,
      `the operator: ${verb} ${id.slice(0, 10)} ${JSON.stringify(options).replace(/\.{4,}/, '...')}`,
    );
    try {
      await trial.whileAlive(trial.engine.run(id)[verb](options));
      trial.traits.add(how.filter(Boolean).join(' '));
      return true;
    } catch (error) {
      if (error.code !== 'conflict') throw error;
      trial.note(trial.now, `refused: ${error.message}`, `${verb} refused`);
      return false;
    }
  }

  /** The requests under this key, and those that would take its charge back. */
  requestsAbout(key) {
    const ids = this.provider.charges.filter((charge) => charge.key === key).map(({ id }) => id);
    return this.provider.requests.filter(
      (request) => request.key === key || request.body.chargeKey === key || ids.includes(request.body.charge),
    );
  }

  /**
   * Whether a request is on its way that neither the ledger nor the run shows, so that nobody could know the truth. An
   * attempt that is in flight is no reason to wait: the engine knows of that.
   */
  isHidden({ attempts }, key) {
    const running = attempts.filter(({ outcome }) => outcome === 'running');
    const isInFlight = (request) =>
      running.some((one) => one.idempotencyKey === request.key && Date.parse(one.startedAt) === request.sentAt);
    return this.requestsAbout(key).some((request) => !request.answer && !isInFlight(request));
  }

  isQuiet() {
    return this.provider.requests.every(({ answer }) => answer);
  }

  /** The provider would answer the key as it did, and is not about to forget it. */
  isFresh(key) {
    return this.trial.now - this.provider.requests.find((request) => request.key === key).sentAt < 23 * HOUR;
  }

  /** The key has had no effect, and never will. */
  isSpent(key) {
    const answers = this.provider.requests.filter((request) => request.key === key).map(({ answer }) => answer);
    return answers.length > 0 && answers.every((answer) => answer?.status === 402);
  }

  /** A charge under a business key may be what another run has paid with, or will. Only their ends can tell. */
  movesToTakeBack(views, key, byHand, leave) {
    if (!this.trial.hasBusinessKey) return [byHand];
    const paid = views.flatMap(({ parent, output }) => (parent ? [] : (output?.paid ?? [])));
    if (this.provider.standingUnder(key).some(({ id }) => paid.includes(id))) return [leave];
    return views.every(({ status }) => FINISHED.test(status)) ? [byHand] : [];
  }
}
