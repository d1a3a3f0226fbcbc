import { defineSearchAttributeKey, type SearchAttributePair } from '@temporalio/common';
import type { Tags } from '../../../core/tags.ts';
import type { Memo } from './protocol.ts';

/** The search attribute that holds the terms of a run's tags. The tags themselves are in the memo, through the codec. */
export const TAG_ATTRIBUTE = defineSearchAttributeKey('UnwindTags', 'KEYWORD_LIST');

export interface IndexedTags {
  tags: Tags;
  /** Absent if the namespace lacks the attribute, which would fail the start or the workflow task that sets it. */
  terms?: string[];
}

/** The options that give a new workflow execution these tags. */
export const tagOptions = (
  indexed: IndexedTags | undefined,
): { memo?: Pick<Memo, 'unwindTags'>; typedSearchAttributes?: SearchAttributePair[] } => ({
  ...(indexed && { memo: { unwindTags: indexed.tags } }),
  ...(indexed?.terms?.length && { typedSearchAttributes: [{ key: TAG_ATTRIBUTE, value: indexed.terms }] }),
});
