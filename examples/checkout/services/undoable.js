import { ok, problem } from './replies.js';

/**
 * An effect that is safe to repeat and to take back, in any order. This is all that a workflow asks of a service.
 * `fields` has a check for each member of the body, and `decide` gives the answer to a new key: a 200 makes the effect.
 */
export function undoable(ledger, { kind, fields, decide }) {
  const answers = new Map();
  const undone = new Set();

  return {
    /** Whether the key has been neither answered nor undone. */
    isOpen: (key) => Boolean(key) && !answers.has(key) && !undone.has(key),

    make(body, key) {
      if (!key) return problem(400, 'InvalidRequest', 'An Idempotency-Key header is required');
      if (undone.has(key)) return problem(410, 'AlreadyUndone', `This ${kind} has been undone`);
      if (answers.has(key)) return answers.get(key);
      const names = Object.keys(fields);
      const invalid = names.find((name) => !fields[name](body[name]));
      if (invalid) return problem(400, 'InvalidRequest', `${invalid} is missing or invalid`);

      const answer = decide(body, answers.size + 1);
      answers.set(key, answer);
      if (answer.status === 200) ledger.record(kind, key, Object.fromEntries(names.map((name) => [name, body[name]])));
      return answer;
    },

    undo({ key }) {
      if (typeof key !== 'string' || key === '') return problem(400, 'InvalidRequest', 'key is missing or invalid');
      // An undo can overtake its effect. Barring the key makes sure that the latecomer is refused.
      undone.add(key);
      ledger.reverse(kind, key);
      return ok({ undone: answers.get(key)?.status === 200 });
    },
  };
}
