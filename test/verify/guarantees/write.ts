import { Failure } from 'unwind';
import { workflow } from 'unwind/workflow';

const POLICY = { retry: { delay: '1s', limit: { attempt: { count: 2 } } }, timeout: { attempt: '10s' } };
const RAISED = { type: 'Raised', status: 422 };

const undoSettings = ({ undo, undoBlocks }) => ({ after: undo, ...(undoBlocks && { onFailure: 'block' }) });

/** Each step is told which pass of which node it is, and the token of the last output that the workflow has seen. */
export function asFile(plan) {
  const list = (nodes, passes) => nodes.map((node) => ({ [`${node.kind}${node.id}`]: task(node, passes) }));

  function task(node, passes) {
    const { id, body, other } = node;
    const time = `${node.time}ms`;
    const who = { node: id, pass: `\${ [${passes}] }` };
    const undo = { call: 'takeBack', with: { key: '${ $undo.idempotencyKey }', seen: '${ $undo.output.token }' } };
    return {
      step: () => ({
        call: 'act',
        with: { ...who, seen: '${ $context.token }' },
        ...(node.policy ?? POLICY),
        commit: node.commit,
        export: { as: '${ { token } }' },
        undo: node.undo === 'none' ? undefined : { ...undoSettings(node), do: [{ undo }] },
      }),
      wait: () => ({
        do: [
          { mark: { set: { ...who, due: `\${ (now * 1000 | round) + ${node.time} }` } } },
          { pause: { wait: time } },
          { woke: { call: 'woke', with: '${ . + { at: (now * 1000 | round) } }', readOnly: true } },
        ],
      }),
      listen: () => ({ listen: { to: { one: { with: { type: 'go' } } } }, timeout: { after: time } }),
      raise: () => ({ raise: { error: RAISED } }),
      bug: () => ({ set: {} }),
      loop: () => ({ for: { each: `pass${id}`, in: '${ [0, 1] }' }, do: list(body, [...passes, `$pass${id}`]) }),
      child: () => ({ do: list(body, passes) }),
      deadline: () => ({ do: list(body, passes), timeout: { after: time } }),
      fork: () => ({
        fork: {
          compete: node.compete,
          branches: [{ one: { do: list(body, passes) } }, { other: { do: list(other, passes) } }],
        },
      }),
      try: () => ({
        try: list(body, passes),
        catch: { retry: node.retry ? { limit: { attempt: { count: 1 } } } : undefined, do: list(other, passes) },
      }),
    }[node.kind]();
  }

  const document = { dsl: '1.0.0', namespace: 'tests', name: 'main', version: '1.0.0' };
  return JSON.stringify({ document, do: list(plan, []) });
}

/** `onBug` is called at each node that may be a bug, and throws for as long as it is one. */
export function asCode(plan, nodes, onBug) {
  const perform = (run, { pass, list }, seen = { token: null }) => {
    const all = async (run, inner, passes) => {
      for (const node of inner) await one(run, node, passes);
    };

    async function one(run, node, passes) {
      const { id, body, other, time } = node;
      const who = { node: id, pass: passes };
      const branches = [body, other].map((inner) => (run) => all(run, inner, passes));
      const facts = ({ idempotencyKey, output }) => ({ key: idempotencyKey, seen: output?.token ?? null });
      switch (node.kind) {
        case 'step': {
          const undo = node.undo === 'none' ? undefined : { step: 'takeBack', with: facts, ...undoSettings(node) };
          const options = { ...(node.policy ?? POLICY), undo, commit: node.commit };
          return void (seen.token = (await run.steps.act({ ...who, seen: seen.token }, options)).token);
        }
        case 'wait': {
          const due = Number(run.now()) + time;
          await run.sleep(time);
          return run.steps.woke({ ...who, due, at: Number(run.now()) }, { readOnly: true });
        }
        case 'listen':
          return run.receive('go', { timeout: time });
        case 'raise':
          throw new Failure(RAISED);
        case 'bug':
          return onBug(run.id);
        case 'loop':
          for (const index of [0, 1]) await all(run, body, [...passes, index]);
          return;
        case 'child':
          return run.child('part', { node: id, pass: passes });
        case 'deadline':
          return run.scope(branches[0], { timeout: time });
        case 'fork':
          if (node.compete) return run.race(...branches);
          return run.scope((run) => Promise.all(branches.map((branch) => run.scope(branch))));
        case 'try':
          return run.scope(branches[0]).catch((error) => {
            if (!(error instanceof Failure)) throw error;
            return branches[1](run);
          });
      }
    }

    return all(run, list, pass);
  };
  return {
    main: workflow((run) => perform(run, { list: plan, pass: [] })),
    part: workflow((run, { node, pass }) => perform(run, { list: nodes[node].body, pass })),
  };
}

/** Code that no history of a plan matches. */
export const mismatched = workflow((run) => run.steps.stray());
