import { expect, it } from 'vitest';
import type { Command } from '../../../src/hosts/commands.ts';
import { type CommandTarget, dispatch } from '../../../src/hosts/shared/dispatch.ts';

const STEPS = new Map([
  ['running', { isBeingResolved: false }],
  ['resolving', { isBeingResolved: true }],
]);

const RUN: CommandTarget<{ isBeingResolved: boolean }> = {
  hasEnded: false,
  isSuspended: false,
  isCommitted: false,
  workflowHandles: (id) => id === 'incident',
  findStep: (id) => STEPS.get(id),
};

it.each<[Command, Partial<typeof RUN>, object]>([
  [{ kind: 'retry', target: 'running' }, {}, { action: 'retry-step', step: STEPS.get('running') }],
  [{ kind: 'resolve', target: 'running' }, {}, { action: 'resolve-step', resolution: { status: 'succeeded' } }],
  [{ kind: 'retry', target: 'resolving' }, {}, { action: 'refuse', why: 'busy' }],
  [{ kind: 'resolve', target: 'finished' }, {}, { action: 'refuse', why: 'gone' }],
  [{ kind: 'resolve', target: 'finished', undoneByHand: '/do/0' }, {}, { action: 'deliver' }],
  [{ kind: 'retry', target: 'incident' }, { hasEnded: true }, { action: 'deliver' }],
  [{ kind: 'retry', target: '' }, {}, { action: 'none' }],
  [{ kind: 'suspend' }, {}, { action: 'suspend' }],
  [{ kind: 'suspend' }, { hasEnded: true }, { action: 'refuse', why: 'ended' }],
  [{ kind: 'update', id: '1', name: 'add', input: null }, { hasEnded: true }, { action: 'deliver' }],
  [{ kind: 'cancel' }, { isSuspended: true }, { action: 'deliver', resumes: true }],
  [{ kind: 'cancel' }, { isSuspended: true, isCommitted: true }, { action: 'deliver', resumes: false }],
])('dispatches %j to a run with %j as %j', (command, state, expected) => {
  expect(dispatch(command, { ...RUN, ...state })).toMatchObject(expected);
});
