import { upsertMemo, upsertSearchAttributes, workflowInfo } from '@temporalio/workflow';
import type { Json } from '../../../core/json.ts';
import type { Tags } from '../../../core/tags.ts';
import { type IndexedTags, TAG_ATTRIBUTE, tagOptions } from '../wire/tags.ts';
import type { SystemActivityRunner } from './system-activities.ts';

function publish({ tags, terms }: IndexedTags): void {
  upsertMemo({ unwindTags: tags });
  if (terms) upsertSearchAttributes([{ key: TAG_ATTRIBUTE, value: terms.length > 0 ? terms : null }]);
}

/** Only the worker has the key that terms are made with. */
export const changeTags = (system: SystemActivityRunner, tags: Tags): Promise<void> =>
  system.runLocal('indexTags', tags).then(publish);

/** For a run that a parent, a schedule or a plain client started. */
export async function addStartTags(system: SystemActivityRunner, input: Json): Promise<Tags | undefined> {
  const indexed = await system.runLocal('startTags', workflowInfo().workflowType, input);
  if (indexed) publish(indexed);
  return indexed?.tags;
}

/** The memo and the search attributes for an execution that goes on from this one. */
export function withTagsCarried(
  memo: Record<string, unknown>,
): Omit<ReturnType<typeof tagOptions>, 'memo'> & { memo: typeof memo } {
  const { memo: own, typedSearchAttributes } = workflowInfo();
  const tags = own?.unwindTags as Tags | undefined;
  const options = tagOptions(tags && { tags, terms: typedSearchAttributes.get(TAG_ATTRIBUTE) });
  return { ...options, memo: { ...memo, ...options.memo } };
}
