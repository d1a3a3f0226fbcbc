import { applyKeyChange, type KeyChange, type KeyReply, type KeyUsers, noKeyUsers } from '../../../core/key-users.ts';

/** The users of each business key, by generation. */
export class BusinessKeys {
  private readonly byName = new Map<string, KeyUsers[]>();

  get state(): unknown {
    return [...this.byName].sort(([one], [other]) => (one < other ? -1 : 1));
  }

  get isUsed(): boolean {
    return this.byName.size > 0;
  }

  change(change: KeyChange): KeyReply {
    const generations = this.byName.get(change.name) ?? [noKeyUsers()];
    this.byName.set(change.name, generations);
    const { undone = generations.length - 1 } = change;
    const reply = applyKeyChange(generations[undone]!, undone, change);
    if (generations.at(-1)!.isClosed) generations.push(noKeyUsers());
    return reply;
  }
}
