import type { Sealer } from '../../../codec/sealer.ts';
import { EngineError } from '../../../core/engine-error.ts';
import type { Pinned } from '../../../dsl/definition.ts';
import type { Session, Store } from '../../../store/store.ts';
import type { LoadedWorkflow } from '../../backend.ts';
import type { Committer } from './committer.ts';

type PinnedFile = NonNullable<LoadedWorkflow['pinned']>;

const placeOf = (hash: string) => `the definition ${hash}`;

/** The workflow files that runs are pinned to, by content hash. */
export class Definitions {
  /** The files that this process has stored, or is storing. They stay while its session lasts. */
  private readonly stored = new Map<string, { writing: Promise<void>; session?: Session }>();
  /** The files that an operator has moved a run to. That run is not in memory to show that it needs the file. */
  private readonly movedTo = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly sealer: Sealer,
    private readonly committer: Committer,
  ) {}

  async read(hash: string): Promise<Pinned> {
    let failure: unknown = new EngineError('encoding', `cannot read ${placeOf(hash)}: it is missing`);
    for (const { stored } of await this.store.definitionCopies(hash)) {
      try {
        return await this.sealer.open<Pinned>(stored, placeOf(hash));
      } catch (error) {
        failure = error;
      }
    }
    throw failure;
  }

  /** Throws unless this process can read what the workers wrote last. */
  async refuseIfKeyIsWrong(): Promise<void> {
    const hash = await this.store.newestDefinition();
    if (hash !== undefined) await this.read(hash);
  }

  /** Whether a run can be pinned to the file now, with no `add` first. */
  has(hash: string): boolean {
    const session = this.stored.get(hash)?.session;
    return session !== undefined && session === this.store.session;
  }

  /** Stores a file before the first run that is pinned to it. */
  add(file: PinnedFile): Promise<void> {
    const { hash } = file;
    const known = this.stored.get(hash);
    if (known && (!known.session || this.has(hash))) return known.writing;
    const writing = this.write(file).then(
      (session) => void this.stored.set(hash, { writing, session }),
      (error: unknown) => (this.stored.delete(hash), Promise.reject(error)),
    ) as Promise<void>;
    this.stored.set(hash, { writing });
    return writing;
  }

  addForMove(file: PinnedFile): Promise<void> {
    this.movedTo.add(file.hash);
    return this.add(file);
  }

  /** Removes the files that no run and no other process needs. `inMemory` gives those of this process's runs. */
  async removeUnused(inMemory: () => Set<string | undefined>): Promise<void> {
    const unused = await this.store.unusedDefinitions(this.store.session?.owner);
    const needed = inMemory();
    const isBeingStored = (hash: string) => this.stored.has(hash) && !this.stored.get(hash)!.session;
    const hashes = unused.filter((hash) => !needed.has(hash) && !this.movedTo.has(hash) && !isBeingStored(hash));
    // The next start stores the file again, in a later write.
    for (const hash of hashes) this.stored.delete(hash);
    if (hashes.length > 0) await this.committer.apply({ kind: 'remove-definitions', hashes });
  }

  /**
   * The new copy is under the current key. It replaces the copies that this process can read, so that an old key can be
   * retired, and spares the others, so that a wrong key harms no run.
   */
  private async write({ hash, definition }: PinnedFile): Promise<Session> {
    const { store, sealer, committer } = this;
    const session = await store.join();
    const stored = await sealer.seal(definition.settings.pinned, placeOf(hash));
    const alike = (await store.definitionCopies(hash)).filter((copy) => typeof copy.stored === typeof stored);
    const opened = await Promise.allSettled(alike.map((copy) => sealer.open(copy.stored, placeOf(hash))));
    const replaces = alike.filter((_, index) => opened[index]!.status === 'fulfilled').map(({ copy }) => copy);
    await Promise.all([
      committer.apply({ kind: 'add-definition', hash, stored, replaces }),
      committer.apply({ kind: 'add-selectors', selectors: definition.selectors }),
    ]);
    return session;
  }
}
