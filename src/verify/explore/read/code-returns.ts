import type { Node } from '@babel/types';
import { isObject, type Json, member } from '../../../core/json.ts';
import { contains, type Site } from '../../lint/code/follow.ts';
import type { GivingUp } from '../../lint/code/giving-up.ts';
import { around, isLoop, keyName, unwrapped } from '../../lint/code/syntax.ts';
import type { Facts } from '../play/facts.ts';
import { nameOfCall, type ReadCode } from './code-calls.ts';
import type { EarlyEnd } from './outline.ts';

/** Whether an expression may have given this value, going by the parts of it that are literals. */
function mayGive(written: Node, value: Json | undefined): boolean {
  const node = unwrapped(written);
  if (node.type === 'StringLiteral' || node.type === 'BooleanLiteral' || node.type === 'NumericLiteral')
    return node.value === value;
  if (node.type === 'TemplateLiteral')
    return typeof value === 'string' && value.startsWith(node.quasis[0]!.value.cooked!);
  if (node.type !== 'ObjectExpression') return true;
  return (
    isObject(value) &&
    node.properties.every((one) => one.type !== 'ObjectProperty' || mayGive(one.value, member(value, keyName(one))))
  );
}

/** The name of the call or the wait that has just ended. */
function answered(happening: Facts): string | undefined {
  if (happening.kind === 'outcome') return happening.request.undoing ? undefined : happening.request.task;
  if (happening.kind === 'event') return happening.event.type;
  return happening.kind === 'child-ended' ? happening.workflow : undefined;
}

/** Whether a run that passes the gate and does not return there is sure to make this call. */
const isCertain = (call: Site, gate: Site) =>
  around(call).every(
    (outer) =>
      contains(outer, gate) || !(isLoop(outer.node) || /^(If|Switch|Conditional|Logical|Catch)/.test(outer.node.type)),
  );

function endAt({ calls, sources }: ReadCode, giving: GivingUp, trace: Facts[], output: Json): EarlyEnd | undefined {
  const { site, gate, answer, skipped, badNews } = giving;
  const asked = answer && nameOfCall(answer);
  const earlier = calls.filter((call) => call.site.last < gate.first).map(({ name }) => name);
  const since = trace.findLast((one) => (asked ? answered(one) === asked : earlier.includes(answered(one)!)));
  if (!since) return undefined;
  const later = trace.slice(trace.indexOf(since) + 1).map(answered);
  const wasSkipped = (call: Site) => nameOfCall(call) !== undefined && !later.includes(nameOfCall(call));
  const hasReturned = badNews
    ? mayGive(badNews, output)
    : skipped.every(wasSkipped) && skipped.some((call) => isCertain(call, gate));
  if (!hasReturned) return undefined;
  const handler = { task: asked ?? '/', file: sources.of(site.node).file, line: site.node.loc!.start.line };
  // The effects that count are all those up to the calls on the way out.
  const before = calls.filter((call) => call.site.first < gate.first || call.site === answer).map(({ name }) => name);
  return {
    handler,
    since: trace.findLast((one) => before.includes(answered(one)!))!,
    isPlain: true,
    isReturn: site.node.type === 'ReturnStatement',
    refusedBy: asked,
  };
}

/** Finds the plain `return` by which a completed run gave up, from its output and from the calls that it left out. */
export const plainEndOf = (code: ReadCode, returns: GivingUp[], trace: Facts[], output: Json): EarlyEnd | undefined =>
  returns.map((giving) => endAt(code, giving, trace, output)).find(Boolean);
