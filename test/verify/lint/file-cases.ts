const STANDARD = 'https://serverlessworkflow.io/spec/1.0.0/errors';
const HEAD = 'document: { dsl: 1.0.0, namespace: a, name: b, version: 1.0.0 }';
const UNDO = 'undo: [back: { call: back }]';
const http = (method, more = '') => `call: http, with: { method: ${method}, endpoint: 'http://127.0.0.1', ${more} }`;
const listen = 'listen: { to: { one: { with: { type: decided } } } }';
const raise = (error) => `raise: { error: { ${error} } }`;
const retried = (filter, body = 'call: ask') =>
  `try: { ${body} }, catch: { errors: { with: { ${filter} } }, retry: {} }`;

/** By rule: workflows that have a finding on each line that is marked, and on no other. */
export const FILE_CASES = {
  'effect-without-undo': {
    'before a step': `
      - a: { call: a } # here
      - b: { ${http('post')} } # here
      - read: { ${http('GET')} }
      - look: { call: look, readOnly: true }
      - c: { call: c, ${UNDO} }
      - nothingToUndo: { call: c, undo: [] }
      - group: { do: [d: { call: d }], ${UNDO} }
      - last: { call: last }
      - done: { set: { done: true } }`,
    'before a raise, a deadline or a rethrow': `
      - choose: { switch: [x: { when: .x, then: b }, y: { when: .y, then: c }] }
      - a: { call: a } # here
      - no: { if: .bad, ${raise('type: No')}, then: end }
      - stop: { set: {}, then: end }
      - b: { call: b } # here
      - verdict: { ${listen}, timeout: { after: 1d }, then: end }
      - c: { call: c } # here
      - pass: { try: { call: d, ${UNDO} }, catch: { rethrow: true } }`,
    'not across branches of a switch': `
      - choose: { switch: [x: { when: .x, then: a }, y: { then: b }] }
      - a: { call: a, then: end }
      - b: { call: b }`,
    'only up to the end of a final part, and not with `undo: false`': `
      - part:
          final: true
          do:
            - a: { call: a } # here
            - b: { call: b }
      - c: { call: c, final: true }
      - mail: { call: mail, undo: false }
      - last: { call: last }`,
    'in a loop': `
      - each: { for: { in: .items }, do: [a: { call: a }] } # here`,
    'beside a branch that can fail': `
      - both:
          fork:
            branches:
              - a: { call: a } # here
              - b: { call: b, ${UNDO} }`,
    'not beside a branch that cannot': `
      - both: { fork: { branches: [a: { call: a }, b: { wait: 1s }] } }`,
    'in a race': `
      - first: { fork: { compete: true, branches: [a: { call: a }, b: { wait: 1s }] } } # here`,
    'up to a point of no return': `
      - a: { call: a } # here
      - b: { call: b, commit: true }
      - c: { call: c }
      - d: { call: d }`,
    'after a point of no return that may be skipped': `
      - b: { if: .b, call: b, commit: true }
      - c: { call: c } # here
      - d: { call: d }`,
    'not where the later failure is handled, unless both are in the try': `
      - a: { call: a }
      - safe:
          try:
            - b: { call: b } # here
            - c: { call: c }
          catch: { do: [release: { call: release }] }`,
    'where only some later failures are handled': `
      - a: { call: a } # here
      - unsafe: { try: { call: b }, catch: { errors: { with: { status: 404 } } } }`,
    'not for a report before a raise': `
      - a: { try: { call: a }, catch: { do: [tell: { call: tell }, fail: { ${raise('type: No')} }] } }`,
    'at the call of a function': `use: { functions: { pay: { ${http('post')} } } }\ndo:
      - a: { call: pay } # here
      - b: { call: pay, ${UNDO} }
      - c: { call: pay, readOnly: true }`,
  },
  'end-with-undos': {
    'not after a final part': `
      - part: { final: true, do: [a: { call: a, ${UNDO} }] }
      - b: { try: { call: b }, catch: { then: end } }
      - c: { call: c }`,
    'in each form': `
      - early: { try: { call: a }, catch: { then: end } }
      - a: { call: a, ${UNDO} }
      - b: { try: { call: b }, catch: { then: end } } # here
      - c: { try: { call: c }, catch: { then: exit } } # here
      - d: { try: { call: d }, catch: { do: [tell: { call: tell, then: end }] } } # here
      - e: { try: { call: e }, catch: { do: [s: { switch: [x: { when: .x, then: end }] }] } } # here
      - f: { try: { call: f }, catch: { do: [tell: { call: tell }], rethrow: true } }`,
    'not for undos of its own body, nor past a point of no return': `
      - a: { try: [a: { call: a, ${UNDO} }, b: { call: b }], catch: { then: end } }
      - c: { call: c, commit: true }
      - d: { try: { call: d }, catch: { then: end } }`,
    'for an earlier pass': `
      - each: { for: { in: .items }, do: [a: { try: { call: a, ${UNDO} }, catch: { then: end } }] } # here`,
  },
  'effect-repeated': {
    'unless the first call was refused, or is undone': `
      - a: { try: { call: a }, catch: { do: [again: { call: a }] } } # here
      - b: { try: { call: b }, catch: { do: [other: { call: other }] } }
      - c: { try: { call: c }, catch: { errors: { with: { status: 402 } }, do: [again: { call: c }] } }
      - d: { try: [d: { call: d, undo: { after: attempt, do: [u: { call: u }] } }], catch: { do: [again: { call: d }] } }`,
  },
  'recurring-undo': {
    'in a loop that waits for a day or more': `
      - items: { for: { in: .items }, do: [pause: { wait: { seconds: 1 } }, a: { call: a, ${UNDO} }] }
      - due: { wait: { days: 30 } }
      - b: { call: b, ${UNDO} } # here
      - c: { call: c, final: true, ${UNDO}, then: due }`,
  },
  'bounded-undo-retry': {
    'by count or time': `use: { retries: { few: { limit: { attempt: { count: 3 } } } } }\ndo:
      - a:
          call: a
          retry: few
          timeout: { after: 1m }
          undo:
            - b: { call: b, retry: few } # here
            - c: { call: c, timeout: { after: 1m } } # here
            - d: { try: { call: d }, catch: { retry: { limit: { duration: 1h } } } } # here
            - e: { call: e, retry: { delay: 5s }, timeout: { attempt: 30s } }`,
  },
  'undo-needs-output': {
    'unless it is guarded': `
      - a:
          call: a
          undo:
            after: attempt
            do:
              - b: { call: b, with: { id: '\${ .id }' } } # here
              - c: { call: c, with: { id: '\${ $undo.output.id }' } } # here
              - d: { call: d, with: { id: '\${ .id }', key: '\${ $undo.idempotencyKey }' } }
              - e: { if: $undo.output, call: e, with: { id: '\${ $undo.output.id }' } }
              - f: { call: f, with: { id: '\${ $undo.output.id // $undo.input.id }' } }
      - g: { call: g, undo: [h: { call: h, with: { id: '\${ .id }' } }] }`,
    'unless the key goes with it': `
      - a:
          call: a
          undo: { after: attempt, do: [b: { call: b, with: { id: '\${ .id }', key: '\${ $undo.idempotencyKey }' } }] }
      - c:
          call: c
          undo:
            after: attempt
            do:
              - d: { call: http, with: { method: delete, endpoint: 'http://127.0.0.1:9/{id}' } } # here`,
  },
  'reconcile-without-settle': {
    'unless an undo has one': `
      - a: { call: a, reconcile: find } # here
      - b: { call: b, reconcile: { step: find } } # here
      - c: { call: c, reconcile: { step: find, settle: 0s } }
      - d: { do: [d: { call: d, reconcile: find }], undo: { after: attempt, settle: 1m, do: [back: { call: back }] } }`,
  },
  'undo-after-success': {
    'on an effect': `
      - asked: { call: a, ${UNDO}, reconcile: find }
      - a: { call: a, ${UNDO} } # here
      - b: { call: b, undo: { after: attempt, do: [back: { call: back }] } }`,
  },
  'undo-by-hand': {
    'after an effect': `
      - a: { try: { call: a }, catch: { do: [tell: { call: tell }] } }
      - b: { try: { call: b }, catch: { do: [release: { call: release }] } } # here`,
  },
  'unbounded-retry': {
    'of a forward step': `use: { retries: { always: { delay: 1s } }, timeouts: { hour: { after: 1h } } }\ndo:
      - a: { call: a, retry: always } # here
      - b: { try: { call: b }, catch: { retry: { limit: { attempt: { duration: 5s } } } } } # here
      - c: { call: c, retry: always, timeout: { attempt: 5s } } # here
      - d: { call: d, retry: always, timeout: hour }
      - e: { do: [e: { call: e, retry: always }], timeout: hour }
      - f: { call: f, retry: { limit: { attempt: { count: 0 } } }, undo: [g: { call: g, retry: always }] }
      - h: { call: h, retry: { limit: { duration: 1h } }, commit: true }
      - i: { call: i, retry: always }`,
    "not under the workflow's timeout": `timeout: { after: 1h }\ndo: [a: { call: a, retry: {} }]`,
  },
  'retry-of-permanent': {
    'by the filter': `use: { errors: { no: { type: Declined, retryable: false } } }\ndo:
      - a: { ${retried('status: 422')} } # here
      - b: { ${retried(`type: ${STANDARD}/validation`)} } # here
      - c: { ${retried(`type: ${STANDARD}/communication`)} } # here
      - d: { ${retried('type: Declined')} } # here
      - e: { ${retried('')} } # here
      - f: { ${retried(`type: ${STANDARD}/communication, status: 503`)} }
      - g: { ${retried('status: 429')} }
      - h: { ${retried(`type: ${STANDARD}/timeout`)} }
      - i: { try: { call: i }, catch: { when: .retryable != false, retry: {} } }
      - poll: { ${retried('status: 404', `if: .late, ${raise('type: NotYet, status: 404')}`)} }`,
  },
  'effect-in-retried-try': {
    'before something else that can fail': `
      - all:
          try:
            - look: { ${http('get')} }
            - a: { call: a, ${UNDO} } # here
            - b: { call: b }
          catch: { retry: {} }
      - one: { try: { call: c }, catch: { retry: {} } }
      - plain: { try: [d: { call: d }, e: { call: e }], catch: {} }`,
    'not for a later pass of a loop around it': `
      - each: { for: { in: .items }, do: [one: { try: { call: c }, catch: { retry: {} } }] }`,
  },
  'retry-by-jump': {
    'back to itself': `
      - a: { try: { call: a }, catch: { when: .status == 503, then: a } } # here
      - b: { try: { ${http('get')} }, catch: { then: b } } # here
      - c: { try: { ${http('get')} }, catch: { when: $context.tries < 3, then: c } }
      - d: { try: { call: d }, catch: { then: a } }`,
  },
  'bad-idempotency-key': {
    'fixed or timed': `
      - a: { ${http('post', 'headers: { idempotency-key: order }')} } # here
      - b: { ${http('post', "headers: { Idempotency-Key: '${ now }' }")} } # here
      - c: { call: c, idempotency: { key: '"order"' } } # here
      - d: { call: d, idempotency: { key: .now } }
      - e: { ${http('post', "headers: { Idempotency-Key: '${ .orderId }' }")} }`,
  },
  'retry-by-count': {
    alone: `
      - a: { call: a, retry: { limit: { attempt: { count: 3 } } } } # here
      - b: { call: b, retry: { limit: { attempt: { count: 3 } } }, timeout: { after: 1m } }`,
  },
  'retry-without-backoff': {
    constant: `
      - a: { call: a, retry: { delay: 1s } } # here
      - b: { call: b, retry: { backoff: { constant: {} } } } # here
      - c: { call: c, retry: { backoff: { linear: {} } } }`,
  },
  'poll-not-benign': {
    unmarked: `
      - a: { ${retried('type: NotYet', `if: .late, ${raise('type: NotYet')}`)} } # here
      - b: { ${retried('type: NotYet', `if: .late, ${raise('type: NotYet, benign: true')}`)} }`,
  },
  'swallowed-error': {
    'when data accumulates': `
      - a: { try: { call: a }, catch: { errors: {} } } # here
      - b: { try: { call: b }, catch: { do: [], then: continue } } # here
      - c: { try: { call: c }, catch: { as: unread, retry: {} } } # here
      - d: { try: { call: d }, catch: { errors: { one: [{ with: { status: 404 } }, {}] } } } # here
      - e: { try: { call: e }, catch: { as: failure } }
      - f: { if: .failure, try: { call: f }, catch: { errors: { with: { status: 404 } } } }
      - g: { try: { call: g }, catch: { retry: {} } }
      - h: { try: { call: h }, catch: { rethrow: true } }
      - i: { try: { call: i }, catch: { do: [tell: { call: tell }] } }`,
    'when it does not': `${HEAD}\ndo:
      - a: { try: [a: { call: a }], catch: { as: failure } } # here
      - b: { if: .failure, try: [b: { call: b }], catch: { as: unread, retry: {} } }`,
  },
  'unread-error': {
    'in a catch-all': `
      - a: { try: { call: a }, catch: { do: [plain: { set: { a: 1 } }] } } # here
      - b: { try: { call: b }, catch: { do: [tell: { call: tell, with: '\${ $error }' }] } }`,
  },
  'shadowed-handler': {
    'by a wider one': `
      - a:
          try: { call: a }
          catch:
            errors:
              one:
                - { with: { type: ${STANDARD}/timeout } }
                - { with: { status: 503 }, when: .benign }
                - { with: { status: 503, type: Busy } }
                - { with: { status: 503 } }
                - { with: { status: 503, type: Down } } # here
                - { with: { type: https://serverlessworkflow.io/dsl/errors/types/timeout } } # here
                - {}
                - { with: { status: 404 } } # here`,
  },
  'error-matched-by-text': {
    'in a filter or a condition': `
      - a: { try: { call: a }, catch: { errors: { with: { detail: No stock } } } } # here
      - b: { try: { call: b }, catch: { when: '$error.title | test("stock")' } } # here
      - c: { try: { call: c }, catch: { when: .data.body.title == "stock" } }`,
  },
  'unknown-error-type': {
    'short or misspelt': `
      - a: { try: { call: a }, catch: { errors: { with: { type: timeout } } } } # here
      - b: { try: { call: b }, catch: { errors: { with: { type: ${STANDARD}/comunication } } } } # here
      - c: { try: { call: c }, catch: { errors: { with: { type: ${STANDARD}/timeout } } } }
      - d: { try: { ${raise('type: validation')} }, catch: { errors: { with: { type: validation } } } }`,
  },
  'custom-error-type': {
    'for a standard one': `
      - a: { if: .a, ${raise('type: https://example.com/errors/validation')} } # here
      - b: { ${raise(`type: ${STANDARD}/validation`)} }`,
  },
  'bug-faults-run': {
    'with undos': `${HEAD} # here\ndo: [a: { call: a, with: '\${ . }', ${UNDO} }]`,
    'not without': `${HEAD}\ndo: [a: { call: a, with: '\${ . }' }]`,
  },
  'wait-without-deadline': {
    'unless something ends it': `
      - a: { ${listen} } # here
      - b: { ${listen}, timeout: { after: 3d } }
      - c: { do: [c: { ${listen} }], timeout: { after: 3d } }
      - d: { fork: { compete: true, branches: [d: { ${listen} }, e: { wait: 3d }] } }
      - f: { fork: { branches: [f: { ${listen} }, g: { wait: 3d }] } } # here`,
    'in an undo, which no outer deadline reaches': `timeout: { after: 1d }\ndo:
      - a: { ${listen} }
      - b: { call: b, undo: [c: { ${listen} }] } # here`,
  },
  'missing-timeout': {
    'on a call': `
      - a: { call: a } # here
      - b: { call: b, timeout: { attempt: 30s } }
      - c: { try: { call: c }, catch: { retry: { limit: { attempt: { duration: 5s } } } } }`,
  },
  'missing-heartbeat': {
    'on a long step': `
      - a: { call: a, timeout: { attempt: 2h } } # here
      - b: { call: b, timeout: { attempt: 2h, heartbeat: 1m } }
      - c: { call: c, timeout: { attempt: 30s, after: 2h } }
      - d: { call: d, timeout: { attempt: '\${ .limit }' } }
      - e: { ${http('get')}, timeout: { attempt: 2h } }`,
  },
  'uncatchable-deadline': { 'of the workflow': `timeout: { after: 1d } # here\ndo: [a: { wait: 1s }]` },
  'secret-in-data': {
    'anywhere but in a call': `use: { secrets: [key] }\noutput: { as: $secrets.key } # here\ndo:
      - a: { set: { key: '\${ $secrets.key }' } } # here
      - b: { call: b, export: { as: '{ key: $secrets.key }' } } # here
      - c: { emit: { event: { with: { type: c, data: ['\${ $secrets }'] } } } } # here
      - d: { call: d, with: { key: '\${ $secrets.key }' } }
      - e: { set: { text: $secrets.key, field: '\${ .secrets }' } }`,
  },
  'data-in-error-type': {
    'raised or declared': `use: { errors: { own: { type: '\${ .email }' } } } # here\ndo:
      - a: { if: .a, ${raise(`type: '\${ "Declined-\\(.card)" }'`)} } # here
      - b: { if: .b, ${raise("type: '${ .customer.type }'")} } # here
      - c: { if: .c, ${raise(`type: '\${ if .c then "A" else "B" end }', detail: '\${ .card }'`)} }
      - d: { try: { call: d }, catch: { do: [e: { ${raise("type: '${ $error.type }'")} }] } }`,
  },
  'unreachable-task': {
    'after a jump, a raise or a switch': `use: { functions: { spare: { call: a } } } # here\ndo:
      - a: { if: .a, set: {}, then: end }
      - b: { set: {}, then: e }
      - c: { set: {} } # here
      - d: { do: [d: { set: {} }] }
      - e: { switch: [x: { when: .x, then: g }, y: { then: h }] }
      - f: { set: {} } # here
      - g: { do: [g: { set: {}, then: exit }] }
      - h: { try: { ${raise('type: No')} }, catch: {} }
      - i: { ${raise('type: No')} }
      - j: { set: {} } # here`,
    'not a reconciler, or what that calls': `use:
      functions:
        find: { do: [look: { call: search }] }
        search: { call: a }
        spare: { call: a } # here\ndo: [a: { call: a, reconcile: find }]`,
    'in a map of tasks': `first: { set: {}, then: end }\nsecond: { set: {} } # here`,
  },
  'doubtful-definition': { 'as validate warns': `\n      - a: { set: { text: 'Dear \${ .name }' } } # here` },
  'bad-ignore': {
    'unknown, empty or needless': `
      - a: { ${listen} } # lint-ignore wait-without-dedline # here
      - b: { set: {} } # lint-ignore: unreachable-task -- # here
      - c: { set: {} } # lint-ignore -- # here
      - d: { ${listen} } # lint-ignore wait-without-deadline`,
  },
};
