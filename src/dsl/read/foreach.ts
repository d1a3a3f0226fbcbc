import { isObject, type JsonObject } from '../../core/json.ts';

/** The keys that lead to a task's `foreach`, if it has one: that of a `listen`, or of an AsyncAPI subscription. */
export function foreachIn(task: JsonObject): { keys: string[]; written: JsonObject } | undefined {
  if (isObject(task.foreach)) return { keys: ['foreach'], written: task.foreach };
  const subscription = task.call === 'asyncapi' && isObject(task.with) && task.with.subscription;
  if (!isObject(subscription) || !isObject(subscription.foreach)) return undefined;
  return { keys: ['with', 'subscription', 'foreach'], written: subscription.foreach };
}
