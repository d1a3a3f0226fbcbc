import { proxySinks } from '@temporalio/workflow';
import { CoreRun } from '../../src/core/run.ts';
import { definitionOf, programOf, undoForChild } from '../../src/dsl/program.ts';
import { bodyOf } from '../../src/workflow/define.ts';
import { workflow } from '../../src/workflow/index.ts';
import { runCode } from '../../src/workflow/program.ts';

// Runs inside Temporal's sandbox, on a host that answers at once: `ship` is refused, and other steps echo their input.

const REFUSED = { status: 'failed', error: { type: 'Refused', status: 422, retryable: false } };
const ABSENT = [
  'AbortSignal',
  'structuredClone',
  'crypto',
  'Buffer',
  'process',
  'atob',
  'queueMicrotask',
  'EventTarget',
];

function play(program, input) {
  const calls = [];
  return new Promise((resolve) => {
    const host = {
      now: () => 0,
      note() {},
      recordUndo() {},
      recordedLock() {},
      until: () => new Promise(() => {}),
      shouldRestart: () => false,
      sleep: () => Promise.resolve(true),
      step(request) {
        calls.push([request.step, request.input]);
        return Promise.resolve(request.step === 'ship' ? REFUSED : { status: 'succeeded', output: request.input });
      },
      bug: (error) => resolve({ bug: String(error.stack) }),
      close: (ending) => resolve({ ending, calls }),
    };
    new CoreRun(host, { id: 'run', workflow: 'test', nonce: 'nonce', input, startedAt: 0 }, program).begin();
  });
}

const checkout = workflow(async (run, order) => {
  await run.steps.charge(order, { undo: 'refund' });
  return run.steps.ship(order);
});

export async function everything(source, inputs) {
  const file = programOf(definitionOf('hash', { source, fileName: 'test' }));
  const code = { main: (run, place) => runCode(bodyOf(checkout), run, place), undoTask: undoForChild };
  proxySinks().test.report({
    present: ABSENT.filter((name) => name in globalThis),
    files: await Promise.all(inputs.map((input) => play(file, input))),
    code: await play(code, inputs[0]),
  });
}
