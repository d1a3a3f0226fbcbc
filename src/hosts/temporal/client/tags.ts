import { setTimeout as sleep } from 'node:timers/promises';
import type { Connection } from '@temporalio/client';
import { termsToFind, termsToStore } from '../../../codec/tag-terms.ts';
import { EngineError } from '../../../core/engine-error.ts';
import { messageOf } from '../../../core/failure.ts';
import { type Tags, unlessEmpty } from '../../../core/tags.ts';
import type { HostSetup } from '../../backend.ts';
import { valueOf } from '../wire/payloads.ts';
import { type IndexedTags, TAG_ATTRIBUTE } from '../wire/tags.ts';
import { memoOf } from './close-result.ts';
import { grpcErrorOf } from './connect.ts';
import type { ExecutionInfo, Server } from './server.ts';

const { name: ATTRIBUTE } = TAG_ATTRIBUTE;
/** Of Temporal's `IndexedValueType`. */
const KEYWORD_LIST = 7;
// gRPC's status codes.
const INVALID_ARGUMENT = 3;
const ALREADY_EXISTS = 6;
const MAY_PASS = [1, 4, 8, 14];

/** Every run that is tagged without a codec has this term too. */
const HAS_UNKEYED_TERMS = 'unkeyed';
/** A server takes some seconds to learn of a new attribute. */
const NEW_ATTRIBUTE = { looks: 60, pause: 250 };
const REFUSAL_REMEMBERED_FOR = 60_000;

const has = (term: string) => `${ATTRIBUTE} = '${term}'`;

/** The tags in a description whose payloads have been decoded. */
export const tagsOf = (info: ExecutionInfo | null | undefined): Tags | undefined =>
  unlessEmpty(memoOf(info, 'unwindTags'));

export function indexedTagsOf(info: ExecutionInfo): IndexedTags | undefined {
  const tags = tagsOf(info);
  return tags && { tags, terms: valueOf(info.searchAttributes?.indexedFields?.[ATTRIBUTE]) };
}

/** The search attribute of tags. It is added to the namespace when it is first needed, if the server allows that. */
export class TagIndex {
  /** Resolves with why the attribute cannot be used, if it cannot. */
  private lack: Promise<string | undefined> | undefined;
  private hasWarned = false;

  constructor(
    private readonly server: Server,
    private readonly operator: Connection['operatorService'],
    private readonly setup: Pick<HostSetup, 'codec' | 'log'>,
  ) {}

  /** A run goes ahead without the attribute, and still shows its tags. */
  async indexed(tags: Tags): Promise<IndexedTags> {
    const { codec, log } = this.setup;
    const lack = await this.prepare();
    if (lack === undefined) {
      const terms = await termsToStore(codec, tags);
      return { tags, terms: codec || terms.length === 0 ? terms : [...terms, HAS_UNKEYED_TERMS] };
    }
    const message = `runs that are tagged now will not be found by their tags, since ${lack}`;
    if (!this.hasWarned) log({ at: new Date().toISOString(), level: 'warn', message });
    this.hasWarned = true;
    return { tags };
  }

  /** The part of a visibility query that finds the runs with these tags, among those that `scope` finds. */
  async condition(tags: Tags, scope: string): Promise<string> {
    const lack = await this.prepare();
    if (lack !== undefined) throw new EngineError('invalid', `runs cannot be found by their tags, since ${lack}`);
    const lists = await termsToFind(this.setup.codec, tags, () =>
      this.findsAny(`${scope} AND ${has(HAS_UNKEYED_TERMS)}`),
    );
    return `(${lists.map((terms) => `(${terms.map(has).join(' AND ')})`).join(' OR ')})`;
  }

  private prepare(): Promise<string | undefined> {
    const forget = () => (this.lack = undefined);
    return (this.lack ??= this.addIfMissing().then(
      (lack) => (lack !== undefined && setTimeout(forget, REFUSAL_REMEMBERED_FOR).unref(), lack),
      (error: unknown) => (forget(), Promise.reject(error)),
    ));
  }

  private async addIfMissing(): Promise<string | undefined> {
    if (await this.isUsable()) return undefined;
    const { namespace } = this.server;
    const lacking = (why: string) =>
      `the namespace ${namespace} has no search attribute ${ATTRIBUTE} of the type KeywordList, and Unwind could not add it (${why}): add it with \`temporal operator search-attribute create --name ${ATTRIBUTE} --type KeywordList\`, or in Temporal Cloud's settings`;
    try {
      await this.server.call(() =>
        this.operator.addSearchAttributes({ namespace, searchAttributes: { [ATTRIBUTE]: KEYWORD_LIST } }),
      );
    } catch (error) {
      const refusal = grpcErrorOf(error);
      if (!refusal || MAY_PASS.includes(refusal.code)) throw error;
      if (Number(refusal.code) !== ALREADY_EXISTS) return lacking(refusal.details || messageOf(error));
    }
    for (let looks = 0; looks < NEW_ATTRIBUTE.looks; looks++) {
      if (await this.isUsable()) return undefined;
      await sleep(NEW_ATTRIBUTE.pause);
    }
    return lacking('the server does not know it yet');
  }

  /** A query is the one test that every kind of server allows. */
  private async isUsable(): Promise<boolean> {
    try {
      await this.findsAny(has('none'));
      return true;
    } catch (error) {
      if (Number(grpcErrorOf(error)?.code) === INVALID_ARGUMENT) return false;
      throw error;
    }
  }

  private async findsAny(query: string): Promise<boolean> {
    const { server } = this;
    const request = { namespace: server.namespace, query, pageSize: 1 };
    return (await server.call(() => server.service.listWorkflowExecutions(request))).executions.length > 0;
  }
}
