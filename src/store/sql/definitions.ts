// The workflow files that runs are pinned to, by content hash.
import type { Stored } from '../../codec/sealer.ts';
import type { Handlers } from './handlers.ts';
import { all, change, column, numbers, payload, texts, value } from './query.ts';

export const definitionReads = {
  definitionCopies: (hash: string) =>
    all<{
      copy: number;
      stored: Stored;
    }>`SELECT copy, pinned AS stored FROM definitions WHERE hash = ${hash} ORDER BY copy`,

  newestDefinition: () => value<string>`SELECT hash FROM definitions ORDER BY copy DESC LIMIT 1`,

  unusedDefinitions: (owner: string | undefined) => column<string>`
    SELECT hash FROM definitions
    EXCEPT SELECT hash FROM definition_users JOIN owners ON id = owner WHERE owner != ${owner ?? ''}
    EXCEPT SELECT definition FROM runs`,
};

export const definitionEffects = {
  *'add-definition'({ hash, stored, replaces }, _, owner) {
    yield* change`DELETE FROM definitions WHERE copy IN ${numbers(replaces)}`;
    yield* change`INSERT INTO definitions (hash, pinned) VALUES (${hash}, ${payload(stored)})`;
    yield* change`DELETE FROM definition_users WHERE owner NOT IN (SELECT id FROM owners)`;
    if (owner !== null) yield* change`INSERT INTO definition_users VALUES (${hash}, ${owner}) ON CONFLICT DO NOTHING`;
  },

  *'remove-definitions'({ hashes }, _, owner) {
    const unused = texts(
      (yield* definitionReads.unusedDefinitions(owner ?? undefined)).filter((hash) => hashes.includes(hash)),
    );
    yield* change`DELETE FROM definitions WHERE hash IN ${unused}`;
    yield* change`DELETE FROM definition_users WHERE hash IN ${unused}`;
  },
} satisfies Partial<Handlers>;
