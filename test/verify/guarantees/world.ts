import { hang, slow } from 'unwind/testing';
import { permanent, throttled, unavailable } from '../../support/steps.ts';

/** The services that a plan calls. They honour idempotency keys, and remember every call through every crash. */
export class World {
  calls = [];
  /** The keys of the effects that stand. */
  effects = new Set();

  constructor(nodes, clock) {
    const called = (step, input, { idempotencyKey: key, attempt, runId }, node = nodes[input.node]) => {
      const isFirst = !this.calls.some((call) => call.key === key);
      const who = step === 'takeBack' ? `undo of ${input.key}` : `node ${input.node}, pass [${input.pass}]`;
      const call = { step, input, key, attempt, runId, node, who, isFirst, ...clock() };
      this.calls.push(call);
      return call;
    };

    this.steps = {
      act: (input, step) => {
        const { node, key, attempt, isFirst } = called('act', input, step);
        const { does, takes } = node;
        if (does === 'refuse') return slow(takes, permanent());
        if (does === 'throttleOnce' && isFirst) return slow(takes, throttled());
        this.effects.add(key);
        if (does === 'hang') return hang();
        const isLost = does === 'loseEveryReply' || (does === 'loseReplyOnce' && isFirst);
        return slow(takes, isLost ? unavailable() : { token: `${key} ${attempt}` });
      },
      takeBack: (input, step) => {
        const { node, isFirst } = called('takeBack', input, step, this.callFor(input.key)?.node);
        if (node?.undoDoes === 'refuse') throw permanent();
        this.effects.delete(input.key);
        if (node?.undoDoes === 'loseReplyOnce' && isFirst) throw unavailable();
      },
      woke: (input, step) => void called('woke', input, step),
      stray: (input, step) => void called('stray', input, step),
    };
  }

  callFor(key) {
    return this.calls.find((call) => call.key === key);
  }

  /** What stands and what was taken back, in order, in terms that do not depend on one run's keys. */
  get summary() {
    const who = (key) => this.callFor(key)?.who;
    const undone = this.calls.filter(({ step, isFirst }) => step === 'takeBack' && isFirst);
    return { standing: [...this.effects].map(who), undone: undone.map(({ input }) => who(input.key)).filter(Boolean) };
  }
}
