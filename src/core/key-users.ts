import { earliest } from './key-window.ts';

// Runs that give the same business id share one key, and so one effect. The host keeps a record of who uses each such
// key, and applies the changes to one record one at a time. Every change can be repeated after a crash.

/** One generation of a business key. The next begins when this one is closed. */
export interface KeyUsers {
  /** A call is `calling` until it is known to have succeeded, and is `holding` from then until its run gives it up. */
  calls: Record<string, 'calling' | 'holding'>;
  /** When the first of the calls began. The provider's window counts from then. */
  since?: number;
  /** The provider may have seen the key, so `since` stays when the last call leaves. */
  wasSeen?: true;
  /** When the provider first turned away a call that has left. */
  turnedAwayAt?: number;
  /** A run that can no longer be undone holds the effect, so the effect is never undone. */
  isFinal?: true;
  /** The effect is undone, or the provider refused it. New calls take the next key. */
  isClosed?: true;
  undoneBy?: string;
}

/** What a call that leaves or is refused says about the provider's window, which it may have started. */
export interface Sighting {
  /** The call was in doubt. */
  wasSeen?: boolean;
  turnedAwayAt?: number;
}

export interface KeyChange extends Sighting {
  name: string;
  /** Which generation. If absent, the current one. */
  undone?: number;
  /** Identifies one call of one run. */
  user: string;
  at: number;
  /**
   * - `join`: the call is about to be made.
   * - `hold`: it has succeeded. `keep`: it has, and will never be undone.
   * - `leave`: it had no effect. `refuse`: it had none, and the provider would repeat its refusal.
   * - `release`: its run wants to undo it.
   */
  action: 'join' | 'hold' | 'keep' | 'leave' | 'refuse' | 'release';
}

export type KeyReply = {
  name: string;
  undone: number;
  since?: number;
  turnedAwayAt?: number;
  /**
   * - `spent`: another run has closed the key, or undone its effect.
   * - `shared`: another run holds the effect.
   * - `wait`: another run is making the call, and may come to hold the effect.
   */
  verdict: 'granted' | 'spent' | 'shared' | 'wait';
};

export const noKeyUsers = (): KeyUsers => ({ calls: {} });

function release(users: KeyUsers, user: string): KeyReply['verdict'] {
  if (users.undoneBy !== undefined) return users.undoneBy === user ? 'granted' : 'spent';
  const wasHolding = users.calls[user] === 'holding';
  delete users.calls[user];
  const others = Object.values(users.calls);
  if (users.isFinal || others.includes('holding')) return 'shared';
  // This call's outcome is unknown, so another run's call in flight could make the effect after the undo has found
  // nothing.
  if (!wasHolding && others.length > 0) return 'wait';
  // Calls in flight will get the provider's saved response for the effect that is being undone. Their `hold` then gives
  // `spent`.
  Object.assign(users, { calls: {}, isClosed: true, undoneBy: user });
  return 'granted';
}

function verdictOn(users: KeyUsers, { action, user, at, wasSeen, turnedAwayAt }: KeyChange): KeyReply['verdict'] {
  if (action === 'release') return release(users, user);
  if (action === 'join' ? users.isClosed : users.undoneBy !== undefined) return 'spent';
  // Another call may have had its effect, within a window that began when the key was turned away.
  if (action === 'join' && users.since !== undefined && !users.calls[user])
    users.since = earliest(users.since, users.turnedAwayAt);
  if (users.isFinal) return action === 'refuse' ? 'shared' : 'granted';
  if (action === 'join') {
    users.calls[user] ??= 'calling';
    users.since ??= at;
  } else if (action === 'hold') users.calls[user] = 'holding';
  else if (action === 'keep') Object.assign(users, { calls: {}, isFinal: true });
  else {
    if (users.calls[user] === 'calling') delete users.calls[user];
    if (wasSeen) users.wasSeen = true;
    users.turnedAwayAt ??= turnedAwayAt;
    // While another call uses the key, a refusal may only mean that the two inputs differ. A new key would charge
    // twice.
    if (Object.keys(users.calls).length > 0) return 'shared';
    if (!users.wasSeen) delete users.since;
    if (action === 'refuse') users.isClosed = true;
  }
  return 'granted';
}

/** Changes the record of generation `undone`. If it is closed afterwards, the host must begin the next one. */
export function applyKeyChange(users: KeyUsers, undone: number, change: KeyChange): KeyReply {
  const verdict = verdictOn(users, change);
  return { name: change.name, undone, since: users.since, turnedAwayAt: users.turnedAwayAt, verdict };
}
