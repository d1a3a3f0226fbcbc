import { z } from 'zod';
import type { JsonObject } from '../../core/json.ts';
import { compileCondition } from '../compile/expression.ts';
import { checkDirective, namedItem } from '../compile/list.ts';
import { fields, list, task, text } from '../compile/shapes.ts';
import type { Site } from '../compile/site.ts';
import type { TaskBody } from '../interpret/task.ts';

export const switchShape = z.lazy(() => task({ switch: list.min(1) }));
export const caseShape = fields({ when: text.optional(), then: text });

/** The first case whose `when` holds decides. The case without one is the default, wherever it stands. */
export function compileSwitch(site: Site, written: JsonObject): TaskBody {
  const cases = site.check(switchShape, written).switch.map((item, index) => {
    const [name, definition] = namedItem(site.at('switch', index), item, 'case');
    const caseSite = site.at('switch', index, name);
    const { when, then } = caseSite.check(caseShape, definition);
    checkDirective(caseSite.at('then'), then);
    return { site: caseSite, holds: compileCondition(caseSite.at('when'), when), next: then };
  });
  const [fallback, second] = cases.filter(({ holds }) => !holds);
  second?.site.refuse('a switch has at most one case without `when`');
  return {
    perform(active) {
      active.next = (cases.find(({ holds }) => holds?.(active.input, active)) ?? fallback)?.next;
      return active.input;
    },
  };
}
