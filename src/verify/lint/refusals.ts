// Nothing in a workflow says whether an early end is a success or a refusal, so that is judged by its words.

const BAD_NEWS =
  /\b(?:sold out|out of stock|no stock|not (?:found|available|ok|enough)|unavailable|undeliverable|insufficient|invalid|fail\w*|declin\w*|reject\w*|refus\w*|den(?:y|ied)|errors?|abort\w*|cancel\w*|expired|time(?:d )?out|fraud\w*|risky|blocked|missing|give up|needs|requires)\b/;
const NEGATION = /(?<![\w)\]])!(?!=)|!=|\bnot\b|=\s*(?:false|null|undefined|0)\b| <=? /g;

/** `soldOut`, `SOLD_OUT` and `sold-out` all become `sold out`. */
const asWords = (text: string) =>
  text
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[_-]/g, ' ')
    .toLowerCase();

/** Whether a result or a name, such as `'sold out'` or `{ ok: false }`, says that the work was not done. */
export function saysFailure(text: string): boolean {
  const words = asWords(text).replace(/\berrors?["']?: *(?:null|undefined|\[\])/g, '');
  return BAD_NEWS.test(words) || /^false$|\b(?:ok|success\w*)["']?: *false\b/.test(words);
}

/** Whether a condition asks if the work may go ahead, as `review.approved` does, and not if an extra is wanted. */
export const testsForApproval = (condition: string): boolean =>
  /\b(?:ok|approved?|authori[sz]ed|succe(?:ss\w*|eded)|in stock|declined|rejected|denied)\b/.test(asWords(condition));

/** Whether a condition, in JavaScript or jq, holds for a bad answer: `!stock.ok` and `.status == "declined"` do. */
export function testsForRefusal(condition: string, isNegated = false): boolean {
  return condition.split(/&&|\|\||\s(?:and|or)\s/).some((part) => {
    // The names of functions and their arguments say nothing of the answer.
    const tested = part.replace(/await [\w$.]+\([^()]*\)/g, 'answer');
    const signs = (tested.match(NEGATION)?.length ?? 0) + Number(BAD_NEWS.test(asWords(tested))) + Number(isNegated);
    return signs % 2 === 1;
  });
}
