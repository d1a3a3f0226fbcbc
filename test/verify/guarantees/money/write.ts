import { randomUUID } from 'node:crypto';
import { Failure } from 'unwind';
import { workflow } from 'unwind/workflow';
import { LATEST } from './provider.ts';

// Writes a plan as the docs tell a careful user to. Every charge has an undo, and one that does not wait for success
// declares a `settle`. Nothing sets a key's window. A run's output lists the charges and payouts that it takes to be paid.

const policy = (count) => ({
  retry: { delay: '1s', backoff: { exponential: { factor: 8, max: '5h' } }, limit: { attempt: { count } } },
  timeout: { attempt: '10s' },
});

const undoSettings = ({ undo, undoBlocks }) => ({
  ...(undo === 'void' && { after: 'attempt', settle: `${LATEST + 1000}ms` }),
  ...(undoBlocks && { onFailure: 'block' }),
});

/** Runs that share a charge may each have another price in mind, so only the provider knows what to refund. */
function amountToRefund({ undo, refunds }, hasBusinessKey, amounts) {
  const source = hasBusinessKey ? 'output' : refunds;
  return undo === 'void' && source === 'output' ? undefined : amounts[source];
}

/** The text of each workflow file, by name. A `line` names one pass of one charge. */
export function asFiles({ plan, nodes, hasBusinessKey }, { price, isBuggy }) {
  const list = (inner, passes) => inner.map((node) => ({ [`${node.kind}${node.id}`]: task(node, passes) }));
  const keepData = { output: { as: '${ $input }' } };
  const addPaid = { output: { as: '${ { paid: ($input.paid + [.id]) } }' } };
  const joinPaid = { output: { as: '${ { paid: (map(.paid) | add | unique) } }' } };
  const order = '${ $workflow.input.order }';

  function task(node, passes) {
    const { id, body, other } = node;
    const pass = ['$workflow.input.pass', ...passes].join(' + ');
    const who = { node: id, order, line: `\${ "${id}" + ${pass} }` };
    const send = (action, body, retries) => ({
      ...(node.via === 'http'
        ? { call: 'http', with: { method: 'post', endpoint: `http://127.0.0.1/${action}`, body } }
        : { call: action, with: body }),
      ...policy(retries),
    });
    const key = hasBusinessKey && { idempotency: { key: `\${ $workflow.input.order + ${pass} }` } };

    function charge() {
      const input = `\${ $undo.input${node.via === 'http' ? '.body' : ''}.cents }`;
      const amounts = { output: '${ $undo.output.cents }', input, closure: node.isQuoted ? input : price };
      const found = node.undo === 'void' ? { chargeKey: '${ $undo.idempotencyKey }' } : { charge: '${ .id }' };
      const back = { ...who, ...found, cents: amountToRefund(node, hasBusinessKey, amounts) };
      const paying = {
        ...send('charge', { ...who, cents: node.isQuoted ? '${ .cents }' : price }, node.retries),
        ...key,
        undo: { ...undoSettings(node), do: [{ [`${node.undo}${id}`]: send(node.undo, back, node.undoRetries) }] },
        ...addPaid,
      };
      const quote = { call: 'quote', readOnly: true, output: { as: '${ $input + . }' } };
      return node.isQuoted ? { do: [{ [`quote${id}`]: quote }, { [`pay${id}`]: paying }] } : paying;
    }

    return {
      charge,
      ship: () => ({ ...send('ship', who, node.retries), ...key, commit: true, ...keepData }),
      payout: () => ({ ...send('payout', who, node.retries), ...key, ...addPaid }),
      check: () => ({ call: 'check', with: { node: id }, readOnly: true, ...keepData }),
      wait: () => ({ wait: `${node.time}ms` }),
      bug: () => ({ set: isBuggy ? '${ .paid + 1 }' : '${ . }' }),
      loop: () => ({
        for: { each: `pass${id}`, in: '${ ["a", "b"] }', ...(node.isParallel && { concurrency: 2 }) },
        do: list(body, [...passes, `$pass${id}`]),
        ...(node.isParallel && joinPaid),
      }),
      child: () => ({
        run: { workflow: { name: `part${id}`, input: { order, pass: `\${ ${pass} }`, paid: '${ .paid }' } } },
      }),
      deadline: () => ({ do: list(body, passes), timeout: { after: `${node.time}ms` } }),
      fork: () => ({
        fork: {
          compete: node.compete,
          branches: [{ one: { do: list(body, passes) } }, { other: { do: list(other, passes) } }],
        },
        ...(!node.compete && joinPaid),
      }),
      try: () => ({
        try: list(body, passes),
        catch: {
          ...(node.catchesFirstPass && { when: `\${ ${pass} | endswith("a") }` }),
          ...(node.retryAfter && { retry: { delay: `${node.retryAfter}ms`, limit: { attempt: { count: 2 } } } }),
          do: [...list(other, passes), { [`goOn${id}`]: { set: '${ . }' } }],
        },
      }),
    }[node.kind]();
  }

  const children = nodes.filter(({ kind }) => kind === 'child').map(({ id, body }) => [`part${id}`, body]);
  return [['main', plan], ...children].map(([name, body]) => {
    const document = { dsl: '1.0.0', namespace: 'tests', name, version: '1.0.0', metadata: { onBug: 'block' } };
    return [name, JSON.stringify({ document, do: list(body, []) })];
  });
}

const REFERENCES = {
  none: () => undefined,
  randomUUID: () => randomUUID(),
  random: () => String(Math.random()),
  date: () => `${Date.now()} ${new Date().toISOString()}`,
};

/** A module of workflows. Each node gives the ids of the charges and payouts that it has paid. */
export function asCode({ plan, nodes, hasBusinessKey }, { price, isBuggy }) {
  async function all(run, list, input) {
    const paid = [];
    for (const node of list) paid.push(...((await one(run, node, input)) ?? []));
    return paid;
  }

  async function charge(run, node, who, key) {
    const cents = node.isQuoted ? (await run.steps.quote({}, { readOnly: true })).cents : price;
    // Runs that share a key must send the same parameters.
    const reference = hasBusinessKey ? undefined : REFERENCES[node.reference]();
    if (node.reference === 'random') await run.steps[Math.random() < 0.5 ? 'heads' : 'tails']({}, { readOnly: true });
    const back = ({ input, output, idempotencyKey }) => ({
      ...who,
      reference,
      ...(node.undo === 'void' ? { chargeKey: idempotencyKey } : { charge: output.id }),
      cents: amountToRefund(node, hasBusinessKey, { output: output?.cents, input: input.cents, closure: cents }),
    });
    const undo = { step: node.undo, with: back, ...undoSettings(node), ...policy(node.undoRetries) };
    return [(await run.steps.charge({ ...who, cents, reference }, { ...policy(node.retries), ...key, undo })).id];
  }

  async function attempt(run, node, pass, [body, other]) {
    const { retryAfter, catchesFirstPass } = node;
    // Each call has its own key, so code must not repeat one that it cannot undo.
    const canRepeat = node.body[0].kind !== 'payout';
    for (let retries = retryAfter && canRepeat ? 2 : 0; ; retries--) {
      try {
        return await run.scope(body);
      } catch (error) {
        if (!(error instanceof Failure) || (catchesFirstPass && !pass.endsWith('a'))) throw error;
        if (retries === 0) return other(run);
        await run.sleep(retryAfter);
      }
    }
  }

  async function one(run, node, { order, pass }) {
    const who = { node: node.id, order, line: `${node.id}${pass}` };
    const key = hasBusinessKey && { idempotency: { key: `${order} ${who.line}` } };
    const branches = [node.body, node.other].map((list) => (run) => all(run, list, { order, pass }));
    switch (node.kind) {
      case 'charge':
        return charge(run, node, who, key);
      case 'ship':
        return void (await run.steps.ship(who, { ...policy(node.retries), ...key, commit: true }));
      case 'payout':
        return [(await run.steps.payout(who, { ...policy(node.retries), ...key })).id];
      case 'check':
        return run.steps.check({ node: node.id }, { readOnly: true });
      case 'wait':
        return run.sleep(node.time);
      case 'bug':
        if (isBuggy) throw new TypeError('a bug');
        return;
      case 'loop':
        if (node.isParallel)
          return (await run.map(['a', 'b'], (run, each) => all(run, node.body, { order, pass: pass + each }))).flat();
        return [
          ...(await all(run, node.body, { order, pass: `${pass}a` })),
          ...(await all(run, node.body, { order, pass: `${pass}b` })),
        ];
      case 'child':
        return run.child('part', { node: node.id, order, pass });
      case 'deadline':
        return run.scope(branches[0], { timeout: node.time });
      case 'fork':
        if (node.compete) return run.race(...branches);
        return (await run.scope((run) => Promise.all(branches.map((branch) => run.scope(branch))))).flat();
      case 'try':
        return attempt(run, node, pass, branches);
    }
  }

  return {
    main: workflow(async (run, input) => ({ paid: await all(run, plan, input) })),
    part: workflow((run, input) => all(run, nodes[input.node].body, input)),
  };
}
