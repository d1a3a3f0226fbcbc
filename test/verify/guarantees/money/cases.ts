// For writing a scenario out, as the search would generate it. Whatever is not given is the dullest choice.

const call = { fates: [], via: 'step', retries: 12 };
const undo = { undo: 'refund', undoFates: [], undoRetries: 12, refunds: 'output' };

export const charge = (changes = {}) => ({ kind: 'charge', ...call, ...undo, reference: 'none', ...changes });
export const ship = (changes = {}) => ({ kind: 'ship', ...call, ...changes });
export const payout = (changes = {}) => ({ kind: 'payout', ...call, ...changes });
export const check = (...refuses) => ({ kind: 'check', refuses });
export const wait = (time) => ({ kind: 'wait', time });

export const happening = (kind, changes = {}) => ({ kind, after: 'rest', pause: 0, choice: 0, move: 0, ...changes });
export const crash = (changes) => happening('crash', { edge: null, downtime: 0, deploy: 'nothing', ...changes });

export const scenario = (language, plan, { hasBusinessKey = false, ...story } = {}) => ({
  language,
  plan,
  hasBusinessKey,
  stories: [{ happenings: [], habit: 0, delays: [], ...story }],
});
