import { isDeepStrictEqual } from 'node:util';
import { HOUR } from './generate.ts';

/** No request takes longer than this to have its effect. */
export const LATEST = 40_000;
/** A request that was sent within a day of the first still finds its key. */
const KEYS_KEPT = 24 * HOUR + LATEST;

/**
 * `travels`: how long a request takes to arrive. `takes`: how long it is then worked on, while its key is busy.
 * `turnedAway`: it is answered before its key is looked at. `status`: the answer that is kept for its key.
 * `startsWindow`: the key's day starts, although no answer is kept. `spell`: the fate of all that follow, and how long.
 */
const FATES = {
  served: {},
  slow: { takes: 3000 },
  declined: { status: 402, hasNoEffect: true },
  throttled: { turnedAway: 429 },
  throttledAndSeen: { turnedAway: 429, startsWindow: true },
  swamped: { turnedAway: 429, startsWindow: true, spell: ['throttledAndSeen', 20 * HOUR] },
  dropped: { turnedAway: 503 },
  replyLost: { isReplyLost: true },
  brokeBefore: { status: 500, hasNoEffect: true },
  brokeAfter: { status: 500 },
  justLate: { takes: 12_000 },
  arrivesLate: { travels: LATEST },
  endsLate: { takes: LATEST },
  outage: { isReplyLost: true, spell: ['dropped', 30 * HOUR] },
};

/**
 * A payment provider that treats keys as Stripe does. It keeps the first answer to a key, refusals too, rejects the
 * key with other parameters, and forgets it after a day. Unlike Stripe it pays any refund that it is asked for, so that
 * a wrong one shows in the ledger. It outlives every process, and shares no code with the engine.
 */
export class Provider {
  /** The ledger. Each charge lists its `refunds`. */
  charges = [];
  shipments = [];
  payouts = [];
  requests = [];

  #keys = new Map();
  #agenda = [];
  #fatesUsed = new Map();
  #spells = new Map();

  /** `note` takes a time, a line of the story, and the traits that it shows. */
  constructor(nodes, note) {
    Object.assign(this, { nodes, note });
  }

  /** Gives the request, which has its `answer` from `answeredAt` on. */
  send(action, key, body, now) {
    this.catchUp(now);
    const service = `${action} ${body.node}`;
    const name = this.#nextFate(service, action, body, now);
    const fate = FATES[name];
    const { travels = 0, takes = 0, isReplyLost } = fate;
    const request = { action, key, body, fate: name, sentAt: now, answeredAt: now + travels + takes, isReplyLost };
    this.requests.push(request);
    if (fate.spell) this.#spells.set(service, { name: fate.spell[0], until: now + fate.spell[1] });
    this.#at(now + travels, (at) => this.#arrive(request, fate, at));
    this.catchUp(now);
    return request;
  }

  /** Does all that was due by now, whether or not a process was alive to see it. */
  catchUp(now) {
    while (this.#agenda[0]?.at <= now) {
      const { at, work } = this.#agenda.shift();
      work(at);
    }
  }

  /** The answer that the effect under this key had or should have had, if there is such an effect. */
  effectUnder(key) {
    return this.requests.find((request) => request.key === key && request.effect)?.effect;
  }

  /** The charges under this key that nothing has been refunded of. */
  standingUnder(key) {
    return this.charges.filter((charge) => charge.key === key && charge.refunds.length === 0);
  }

  remembers(key, now) {
    return now - this.#keys.get(key)?.since < KEYS_KEPT;
  }

  /** A short name for the story. */
  nameOf(key) {
    const index = [...new Set(this.requests.map((request) => request.key))].indexOf(key);
    return index < 0 ? 'a key that was never sent' : `k${index + 1}`;
  }

  #nextFate(service, action, { node }, now) {
    const spell = this.#spells.get(service);
    if (spell?.until > now) return spell.name;
    const used = this.#fatesUsed.get(service) ?? 0;
    this.#fatesUsed.set(service, used + 1);
    return this.nodes[node][/refund|void/.test(action) ? 'undoFates' : 'fates'][used] ?? 'served';
  }

  #at(at, work) {
    this.#agenda.push({ at, work });
    this.#agenda.sort((one, other) => one.at - other.at);
  }

  #arrive(request, fate, at) {
    const { key, action, body } = request;
    const kept = this.#keys.get(key);
    const isRemembered = this.remembers(key, at);
    if (fate.startsWindow && !isRemembered) this.#keys.set(key, { since: at });
    if (fate.turnedAway) return this.#answer(request, at, { status: fate.turnedAway });
    if (isRemembered && kept.asked) {
      if (!isDeepStrictEqual(kept.asked, { action, body }))
        return this.#answer(request, at, { status: 400 }, 'key reused with other parameters');
      if (!kept.answer) return this.#answer(request, at, { status: 409 }, 'key busy');
      return this.#answer(request, at, kept.answer, kept.answer.status === 200 ? 'success repeated' : 'error repeated');
    }
    const entry = { since: isRemembered ? kept.since : at, asked: { action, body } };
    this.#keys.set(key, entry);
    this.#at(at + (fate.takes ?? 0), (end) => {
      if (!fate.hasNoEffect) request.effect = this[action](body, key);
      entry.answer = fate.status ? { status: fate.status } : { status: 200, body: request.effect };
      this.#answer(request, end, entry.answer, kept && (isRemembered ? 'key seen before' : 'key forgotten'));
    });
  }

  #answer(request, at, answer, remark) {
    request.answer = answer;
    const { action, key, body, fate, effect } = request;
    const what = [action, body.order, body.line, body.cents].filter((part) => part !== undefined).join(' ');
    const result = [
      answer.status,
      effect && JSON.stringify({ ...effect, receipt: undefined }),
      remark,
      fate !== 'served' && fate,
    ];
    const line = `${what} under ${this.nameOf(key)}: ${result.filter(Boolean).join(', ')}`;
    this.note(at, line, remark, effect && `${action} ${fate}`);
  }

  charge({ order, line, cents, reference }, key) {
    const id = `ch${this.charges.length + 1}`;
    this.charges.push({ id, order, line, cents, reference, key, refunds: [] });
    return { id, cents };
  }

  /** By the charge's id, or by the reference that it was made with. */
  refund({ order, line, charge: id, reference, cents }) {
    const fits = (one) =>
      reference ? one.reference === reference && one.order === order && one.line === line : one.id === id;
    const charge = this.charges.findLast((one) => fits(one) && (!reference || !id || one.id === id));
    charge?.refunds.push(cents);
    return { refunded: charge ? [charge.id] : [] };
  }

  /** Finds the charge by its key, and does nothing if none stands. */
  void({ chargeKey, reference, cents }) {
    const found = this.standingUnder(chargeKey).filter((charge) => charge.reference === reference);
    for (const charge of found) charge.refunds.push(cents ?? charge.cents);
    return { refunded: found.map(({ id }) => id) };
  }

  payout({ node, order, line }, key) {
    const id = `po${this.payouts.length + 1}`;
    this.payouts.push({ id, order, line, key });
    return this.nodes[node].hasLongOutput ? { id, receipt: '.'.repeat(300) } : { id };
  }

  ship({ order }) {
    this.shipments.push({ order });
    return { shipped: order };
  }
}
