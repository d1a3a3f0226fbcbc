import { expect, test } from 'vitest';
import { readCause } from '../../../src/hosts/causes.ts';
import { reportStatus } from '../../../src/hosts/shared/run-status.ts';

const problem = (type, more) => ({ type, status: 500, ...more });
const report = (facts) => reportStatus({ incidents: [], retrying: [], activity: 'running', ...facts });

const failedUndo = { kind: 'failed-undo', task: 'refund', error: problem('Refused') };
const pastCommit = { kind: 'past-commit', task: 'ship', error: problem('Gone'), blocks: true };

test('an end comes before a block, a block before a suspension, and that before undoing', () => {
  const undoing = { undoing: true };
  const suspended = { ...undoing, suspended: true };
  const blocked = { ...suspended, bug: problem('Bug') };
  const ended = { ...blocked, ended: { status: 'cancelled' } };
  const statuses = [{}, undoing, suspended, blocked, ended].map((facts) => report(facts).status);
  expect(statuses).toEqual(['running', 'undoing', 'suspended', 'blocked', 'cancelled']);
});

test('every incident needs attention, and the one that blocks is the cause', () => {
  expect(report({ incidents: [failedUndo] })).toMatchObject({ status: 'running', needsAttention: true });
  const both = report({ incidents: [failedUndo, pastCommit] });
  expect(both).toMatchObject({ status: 'blocked', errorType: 'Gone' });
  expect(readCause(both.cause)).toEqual({ kind: 'past-commit', task: 'ship', errorType: 'Gone' });
});

test('the step that has been retrying for longest is reported, unless its failure is benign', () => {
  const retrying = [
    { task: 'poll', since: 1, error: problem('Pending', { benign: true }) },
    { task: 'mail', since: 3, error: problem('Throttled') },
    { task: 'charge', since: 2, error: problem('Unavailable') },
  ];
  expect(report({ retrying })).toMatchObject({ retryingSince: 2, errorType: 'Unavailable', needsAttention: false });
});

test('an ended run keeps its own error, and needs attention while a repair is undoing', () => {
  const repairing = report({ ended: { status: 'faulted', error: problem('Declined') }, isRepairing: true });
  expect(repairing).toMatchObject({ status: 'faulted', errorType: 'Declined', needsAttention: true });
  expect(readCause(repairing.cause).kind).toBe('repairing');
});
